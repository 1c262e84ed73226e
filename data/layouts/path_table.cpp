#include <fmt/core.h>

#include <algorithm>

#include "data/layouts/layouts.h"
#include "data/tables/spreadsheet.h"

namespace gyrus {

Dataset read_path_table(const Path& path, Findings& findings) {
  const Spreadsheet table = read_spreadsheet(path, {"case"});
  findings.add(
      {.warnings = table.unused_columns({"case", "flair", "t1", "t1ce", "t2", "mask", "grade", "patient"})});
  Dataset data{.layout = Layout::kTable};
  for (const SheetRow& row : table.rows()) {
    Case scan_case{.id = std::string(table.cell(row, "case")),
                   .patient = std::string(table.cell(row, "patient")),
                   .source = path};
    const auto add = [&](std::optional<Modality> modality) {
      std::string file(table.cell(row, modality ? name(*modality) : "mask"));
      std::ranges::replace(file, '\\', '/');
      if (!file.empty() && file != "NA") add_file(scan_case, modality, {path.parent_path() / file});
    };
    for (const Modality modality : kModalities) add(modality);
    add(std::nullopt);

    const auto grade = find_grade(table.cell(row, "grade"));
    scan_case.grade = grade.value_or(Grade::kUnknown);
    if (!grade) {
      findings.problems.push_back(fmt::format("{}: the grade '{}' is not HGG, LGG or empty", table.where(row),
                                              table.cell(row, "grade")));
    }
    if (scan_case.id.empty() || (scan_case.images.empty() && !scan_case.mask)) {
      findings.problems.push_back(table.where(row) +
                                  ": needs a case's name, and a path under flair, t1, t1ce, t2 or mask");
    } else {
      data.cases.push_back(std::move(scan_case));
    }
  }
  if (data.cases.empty()) findings.raise();
  return data;
}

}  // namespace gyrus
