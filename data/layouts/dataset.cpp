#include "data/layouts/dataset.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/error.h"
#include "data/dicom/sequence_names.h"
#include "data/dicom/studies.h"
#include "data/images/formats.h"
#include "data/layouts/case_names.h"
#include "data/layouts/dicom_cases.h"
#include "data/layouts/layouts.h"
#include "data/phantoms/phantom.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

void check_names(const std::vector<Case>& cases, Findings& findings) {
  const CaseFinder find_case(cases);
  for (const Case& scan_case : cases) {
    if (!is_safe_case_name(scan_case.id)) {
      findings.problems.push_back(
          fmt::format("{}: the case name '{}' cannot name an output file. Use up to 200 bytes of UTF-8, "
                      "with no slash, control character or leading dot",
                      scan_case.source.string(), scan_case.id));
    }
    if (const Case& first = cases[*find_case(scan_case.id)]; &first != &scan_case) {
      findings.problems.push_back(
          fmt::format("the case name {} is repeated, in {} and in {}. Rename or remove one", scan_case.id,
                      first.source.string(), scan_case.source.string()));
    }
  }
}

Dataset finish(Dataset data, const Path& source, Findings& findings) {
  data.source = source;
  for (Case& scan_case : data.cases) {
    scan_case.id = std::string(trim(scan_case.id));
    if (scan_case.date.empty()) scan_case.date = date_in(scan_case.id);
    if (!scan_case.patient.empty()) continue;
    scan_case.patient = patient_of(scan_case.id);
    scan_case.patient_is_inferred = !has_brats_time_point(scan_case.id);
  }
  std::ranges::stable_sort(data.cases, {}, &Case::id);
  check_names(data.cases, findings);
  if (data.channels.empty()) {
    std::set<std::string, ChannelOrder> channels;
    for (const Case& scan_case : data.cases) {
      for (const auto& entry : scan_case.images) channels.insert(entry.first);
    }
    data.channels.assign(channels.begin(), channels.end());
  }
  const Case& first = data.cases[0];
  data.synthetic =
      is_phantom(first.images.empty() ? first.mask.value_or("") : first.images.begin()->second.path);
  return data;
}

// Beside DICOM series, a file that names no MRI sequence is not the scan.
std::optional<Dataset> read_unnamed_unless_dicom(const Path& folder, const std::vector<std::string>& channels,
                                                 Findings& findings) {
  Findings found;
  std::optional<Dataset> data = read_unnamed_images(folder, channels, found);
  if (data && has_modality(channels) && holds_dicom(folder)) return std::nullopt;
  findings.add(found);
  return data;
}

}  // namespace

std::string_view name(Layout layout) {
  return std::array{"BraTS 2017-2021",
                    "BraTS 2023-2024",
                    "Decathlon or nnU-Net",
                    "a folder for each case",
                    "a table of paths",
                    "loose files",
                    "BIDS"}[static_cast<int>(layout)];
}

Dataset open_dataset(const Path& path, Findings& findings, const ChannelHints& hints) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    std::optional<Dataset> data = read_decathlon(path, hints, findings);
    if (!data && hints.is_complete) data = read_unnamed_unless_dicom(path, hints.names, findings);
    if (!data) data = read_bids(path, findings);
    return finish(data ? std::move(*data) : read_case_folders(path, hints, findings), path, findings);
  }
  if (error) throw InputError("{}: cannot be read: {}", path.string(), error.message());
  if (!image_stem(path).empty()) {
    if (hints.is_complete)
      return finish(read_unnamed_images(path, hints.names, findings).value(), path, findings);
    throw InputError("{}: is one image. Name a data set's folder, a case's folder or a CSV of paths",
                     path.string());
  }
  if (read_dicom_file(path))
    throw InputError("{}: is one DICOM file. Name the folder that holds its study", path.string());
  Dataset table = read_path_table(path, findings);
  for (Case& scan_case : table.cases) {
    open_series_folders(scan_case, hints);
    if (hints.is_complete && hints.names.size() == 1 && scan_case.images.size() == 1)
      scan_case.images = {{hints.names[0], scan_case.images.begin()->second}};
  }
  return finish(std::move(table), path, findings);
}

Dataset open_dataset(const Path& path, const ChannelHints& hints) {
  Findings findings;
  Dataset data = open_dataset(path, findings, hints);
  findings.raise();
  return data;
}

Dataset loose_files(const ByChannel<Path>& images) {
  if (images.empty())
    throw InputError("no image is named: give a data set, or --flair, --t1, --t1ce and --t2");
  const Path& first = images.begin()->second;
  Case scan_case{.id = image_stem(first), .source = full_path(first).parent_path()};
  if (const auto role = role_of(first)) {
    scan_case.id = role->prefix.empty() ? name_case(scan_case.source, "") : role->prefix;
  }
  if (std::error_code ignored; std::filesystem::is_directory(first, ignored)) {
    const bool names_series = images.size() > 1 || is_series_name(full_path(first).filename().string());
    scan_case.id = name_dicom_case(names_series ? scan_case.source : first);
  }
  if (!is_safe_case_name(scan_case.id)) scan_case.id = "case";
  for (const auto& [modality, path] : images) add_file(scan_case, modality, {path});
  open_series_folders(scan_case, {});

  Findings findings;
  Dataset data = finish({.layout = Layout::kLooseFiles, .cases = {scan_case}}, scan_case.source, findings);
  findings.raise();
  return data;
}

std::vector<std::string> tumour_channels(const Dataset& data, Findings& findings) {
  std::vector<std::string> used, others;
  for (const std::string& channel : data.channels)
    (find_modality(channel) ? used : others).push_back(channel);
  if (!others.empty()) {
    findings.warnings.push_back(
        fmt::format("{}: left out, as not flair, t1, t1ce or t2: {}. --modalities can add them",
                    data.source.string(), join_few(others)));
  }
  std::ranges::sort(used, ChannelOrder());
  return used;
}

bool share_an_image(const Content& a, const Content& b) {
  return std::ranges::any_of(a, [&](std::uint64_t hash) { return b.contains(hash); });
}

bool is_safe_case_name(std::string_view id) {
  const auto unsafe = [](unsigned char letter) {
    return letter == '/' || letter == '\\' || std::iscntrl(letter) != 0;
  };
  return !id.empty() && id.size() <= 200 && utf8_length(id) == id.size() && !id.starts_with('.') &&
         std::ranges::none_of(id, unsafe);
}

CaseIndices all_indices(const std::vector<Case>& cases) {
  CaseIndices indices(cases.size());
  std::ranges::iota(indices, 0);
  return indices;
}

}  // namespace gyrus
