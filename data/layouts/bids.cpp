// The Brain Imaging Data Structure: sub-01/[ses-2/]anat/sub-01[_ses-2][_key-value...]_SUFFIX.nii.gz, with
// masks in the same form under derivatives/PIPELINE/.
#include <algorithm>

#include "data/images/formats.h"
#include "data/layouts/layouts.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

struct BidsName {
  std::map<std::string, std::string> entities;
  std::string suffix;

  explicit BidsName(const Path& file) {
    for (const std::string& part : split(image_stem(file), "_")) {
      const std::size_t dash = part.find('-');
      if (dash == std::string::npos) suffix = lower_case(part);
      if (dash != std::string::npos) entities[part.substr(0, dash)] = part.substr(dash + 1);
    }
  }
  std::string operator[](const std::string& key) const {
    return entities.contains(key) ? entities.at(key) : "";
  }

  std::string patient() const { return "sub-" + (*this)["sub"]; }
  std::string id() const { return patient() + (entities.contains("ses") ? "_ses-" + (*this)["ses"] : ""); }

  std::optional<std::string> modality() const {
    std::optional<std::string> plain = find_modality(suffix);
    const std::string agent = lower_case((*this)["ce"]), acquisition = lower_case((*this)["acq"]);
    const bool has_agent = (!agent.empty() && agent != "none" && agent != "no" && agent != "pre") ||
                           acquisition == "ce" || acquisition == "gd" || acquisition == "gad" ||
                           acquisition == "post";
    return plain == "t1" && has_agent ? "t1ce" : std::move(plain);
  }
  bool is_tumour_mask() const {
    const std::string subject = lower_case((*this)["desc"] + (*this)["label"]);
    const bool is_mask = suffix == "dseg" || suffix == "seg" || suffix == "mask" || suffix == "roi";
    return is_mask && subject != "brain" && subject != "head" && subject != "aseg" && subject != "aparcaseg";
  }
};

bool is_part_of_subject(const Path& folder) {
  const std::string name = folder.filename().string();
  return name.starts_with("sub-") || name.starts_with("ses-") || name == "anat";
}

void find_anatomical_files(const Path& folder, int depth, std::vector<Path>& files) {
  const FolderContents contents = list_folder(folder);
  if (full_path(folder).filename() == "anat") {
    std::ranges::copy_if(contents.images, std::back_inserter(files),
                         [](const Path& file) { return file.filename().string().starts_with("sub-"); });
  }
  for (const Path& inner : contents.folders) {
    if (depth < 3 && is_part_of_subject(inner)) find_anatomical_files(inner, depth + 1, files);
  }
}

std::vector<Path> find_derivatives(const Path& folder) {
  Path root = full_path(folder);
  while (is_part_of_subject(root)) root = root.parent_path();
  std::vector<Path> files;
  if (std::error_code absent; !std::filesystem::is_directory(root / "derivatives", absent)) return files;
  find_anatomical_files(root / "derivatives", 0, files);
  for (const Path& pipeline : list_folder(root / "derivatives").folders) {
    if (!is_part_of_subject(pipeline)) find_anatomical_files(pipeline, 0, files);
  }
  return files;
}

}  // namespace

std::optional<Dataset> read_bids(const Path& folder, Findings& findings) {
  std::vector<Path> files;
  Findings().attempt([&] { find_anatomical_files(folder, 0, files); });
  std::map<std::string, Case> cases;
  std::vector<std::string> left_out;
  for (const Path& file : files) {
    const BidsName name(file);
    if (!name.modality() && !name.is_tumour_mask()) {
      left_out.push_back(file.string());
      continue;
    }
    const Case blank{.id = name.id(), .patient = name.patient(), .source = file.parent_path()};
    add_file(cases.emplace(name.id(), blank).first->second, name.modality(), {file});
  }
  if (cases.empty()) return std::nullopt;

  for (const Path& file : find_derivatives(folder)) {
    const BidsName name(file);
    if (name.is_tumour_mask() && cases.contains(name.id())) add_file(cases[name.id()], std::nullopt, {file});
  }
  if (!left_out.empty())
    findings.warnings.push_back("left out, as no case's modality or mask: " + join_few(left_out));
  Dataset data{.layout = Layout::kBids};
  for (auto& entry : cases) data.cases.push_back(std::move(entry.second));
  return data;
}

}  // namespace gyrus
