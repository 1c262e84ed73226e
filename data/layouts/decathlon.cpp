#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/images/nifti.h"
#include "data/layouts/label_names.h"
#include "data/layouts/layouts.h"
#include "data/tables/spreadsheet.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

using Json = nlohmann::json;
using Channels = std::map<int, Modality>;

struct Description {
  Channels channels;  // those that we know
  int channel_count = 0;
};

Description read_description(const Path& path, Findings& findings) {
  Description description;
  try {
    const Json json = Json::parse(read_text(path));
    for (const auto& entry : json.at(json.contains("modality") ? "modality" : "channel_names").items()) {
      const auto channel = parse_integer(entry.key());
      const std::string title = entry.value().get<std::string>();
      const auto modality = find_modality(title);
      ++description.channel_count;
      if (!channel || *channel < 0)
        throw InputError("{}: '{}' is not a channel's number", path.string(), entry.key());
      if (modality) {
        description.channels[*channel] = *modality;
      } else {
        findings.warnings.push_back(fmt::format(
            "{}: channel '{}' is left out: it is not flair, t1, t1ce or t2", path.string(), title));
      }
    }
  } catch (const Json::exception& error) {
    throw InputError("{}: is not a Decathlon or nnU-Net description: {}", path.string(), error.what());
  }
  if (!description.channels.empty() && description.channels.rbegin()->first >= description.channel_count) {
    throw InputError("{}: its channels must be numbered from 0, without gaps", path.string());
  }
  return description;
}

// Either ID_0000, ID_0001 and so on, or ID with every channel.
void add_image(std::map<std::string, Case>& cases, const Path& file, const Description& description,
               Findings& findings) {
  const std::string stem = nifti_stem(file);
  constexpr std::size_t kSuffix = 5;
  const bool split_by_channel =
      stem.size() > kSuffix && stem.substr(stem.size() - kSuffix, 3) == "_00" && !cases.contains(stem);
  const auto only = split_by_channel ? parse_integer(stem.substr(stem.size() - 2)) : std::nullopt;
  const std::string id = only ? stem.substr(0, stem.size() - kSuffix) : stem;
  Case& scan_case = cases.emplace(id, Case{.id = id}).first->second;
  for (const auto& [channel, modality] : description.channels) {
    if (!only) add_file(scan_case, modality, {file, channel, description.channel_count});
    if (only == channel) add_file(scan_case, modality, {file});
  }
  if (only >= description.channel_count)
    findings.warnings.push_back(file.string() + ": is left out: dataset.json has no such channel");
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

}  // namespace

std::optional<Dataset> read_decathlon(const Path& folder, Findings& findings) {
  const std::string folder_name = full_path(folder).filename().string();
  const bool part =
      folder_name.size() == 8 && (folder_name.starts_with("imagesT") || folder_name.starts_with("labelsT"));
  const Path root = part ? full_path(folder).parent_path() : folder;
  const std::string subset = part ? folder_name.substr(6) : "Tr";
  const Path images = root / ("images" + subset);
  const Path labels = root / ("labels" + subset);
  if (!is_folder(images) && !is_folder(labels)) return std::nullopt;

  const Description description = read_description(root / "dataset.json", findings);
  std::map<std::string, Case> cases;
  for (const Path& file : is_folder(labels) ? list_folder(labels).images : std::vector<Path>()) {
    add_file(cases.emplace(nifti_stem(file), Case{.id = nifti_stem(file)}).first->second, std::nullopt,
             {file});
  }
  for (const Path& file : is_folder(images) ? list_folder(images).images : std::vector<Path>()) {
    add_image(cases, file, description, findings);
  }
  if (cases.empty()) throw InputError("{}: holds no NIfTI image", images.string());
  if (!part && is_folder(root / "imagesTs") && !list_folder(root / "imagesTs").images.empty()) {
    findings.warnings.push_back((root / "imagesTs").string() +
                                ": is left out; name that folder to use its cases");
  }

  Dataset data{.layout = Layout::kDecathlon};
  try {
    data.scheme = read_described_labels(root / "dataset.json", MaskSource::kTruth);
  } catch (const InputError& error) {
    data.scheme_problem = error.what();  // which matters only to those who read masks without --labels
  }
  for (auto& [id, scan_case] : cases) {
    scan_case.source = root;
    data.cases.push_back(std::move(scan_case));
  }
  return data;
}

}  // namespace gyrus
