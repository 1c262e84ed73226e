#include <fmt/core.h>

#include <algorithm>

#include "data/images/formats.h"
#include "data/layouts/layouts.h"
#include "data/tables/spreadsheet.h"

namespace gyrus {

namespace {

// The columns that hold images: the MRI sequences, and any other that names image files.
std::vector<std::string> channel_columns(const Spreadsheet& table) {
  std::vector<std::string> channels(kModalities.begin(), kModalities.end());
  for (const std::string& column : table.columns()) {
    if (column.empty() || find_modality(column) || column == "case" || suggests_labels(column)) continue;
    const auto names_image = [&](const SheetRow& row) {
      return !image_stem(table.cell(row, column)).empty();
    };
    if (std::ranges::count(table.columns(), column) == 1 && std::ranges::any_of(table.rows(), names_image))
      channels.push_back(column);
  }
  return channels;
}

}  // namespace

Dataset read_path_table(const Path& path, Findings& findings) {
  const Spreadsheet table = read_spreadsheet(path, {"case"});
  const std::vector<std::string> channels = channel_columns(table);
  std::vector<std::string> used{"case", "mask", "grade", "patient"};
  used.insert(used.begin() + 1, channels.begin(), channels.end());
  findings.add({.warnings = table.unused_columns(used)});
  Dataset data{.layout = Layout::kTable};
  for (const SheetRow& row : table.rows()) {
    Case scan_case{.id = std::string(table.cell(row, "case")),
                   .patient = std::string(table.cell(row, "patient")),
                   .source = path};
    const auto add = [&](const std::optional<std::string>& modality) {
      std::string file(table.cell(row, modality ? *modality : "mask"));
      std::ranges::replace(file, '\\', '/');
      if (!file.empty() && file != "NA") add_file(scan_case, modality, {path.parent_path() / file});
    };
    for (const std::string& modality : channels) add(modality);
    add(std::nullopt);

    const auto grade = find_grade(table.cell(row, "grade"));
    scan_case.grade = grade.value_or(Grade::kUnknown);
    if (!grade) {
      findings.problems.push_back(fmt::format("{}: the grade '{}' is not HGG, LGG or empty", table.where(row),
                                              table.cell(row, "grade")));
    }
    if (scan_case.id.empty() || (scan_case.images.empty() && !scan_case.mask)) {
      findings.problems.push_back(table.where(row) +
                                  ": needs a case's name, and the path of an image or a mask");
    } else {
      data.cases.push_back(std::move(scan_case));
    }
  }
  if (data.cases.empty()) findings.raise();
  return data;
}

}  // namespace gyrus
