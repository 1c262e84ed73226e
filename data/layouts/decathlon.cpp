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
// In the order of their numbers. nnU-Net's may repeat, since they also say how to normalise.
std::vector<std::string> read_channel_names(const Path& path) {
  std::map<int, std::string> titles;
  try {
    const Json json = Json::parse(read_text(path));
    for (const auto& entry : json.at(json.contains("modality") ? "modality" : "channel_names").items()) {
      const auto channel = parse_integer(entry.key());
      if (!channel || *channel < 0)
        throw InputError("{}: '{}' is not a channel's number", path.string(), entry.key());
      titles[*channel] = entry.value().get<std::string>();
    }
  } catch (const Json::exception& error) {
    throw InputError("{}: is not a Decathlon or nnU-Net description: {}", path.string(), error.what());
  }
  if (titles.empty() || titles.rbegin()->first >= std::ssize(titles))
    throw InputError("{}: its channels must be numbered from 0, without gaps", path.string());
  std::vector<std::string> names;
  std::set<std::string, ChannelOrder> taken;
  for (const auto& [number, title] : titles) {
    std::string name = keyword(title).empty() ? "image" : channel_name(title);
    while (!taken.insert(name).second) name += fmt::format("_{}", number);
    names.push_back(name);
  }
  return names;
}

// Without a description, as many as the first case has.
std::vector<std::string> numbered_channels(const std::vector<Path>& files, const std::string& first_case) {
  int count = 0;
  for (const Path& file : files) {
    const auto numbered = split_channel_number(nifti_stem(file));
    if (nifti_stem(file) == first_case) count += read_image_header(file).frames;
    if (numbered && numbered->first == first_case) ++count;
  }
  std::vector<std::string> names;
  for (int i = 0; i < std::min(count, 1000); ++i)
    names.push_back(i == 0 ? "image" : fmt::format("image_{}", i));
  return names;
}

// Either ID_0000, ID_0001 and so on, or ID with every channel.
void add_image(std::map<std::string, Case>& cases, const Path& file, const std::vector<std::string>& channels,
               Findings& findings) {
  const std::string stem = nifti_stem(file);
  const auto count = static_cast<int>(channels.size());
  auto numbered = cases.contains(stem) ? std::nullopt : split_channel_number(stem);
  // With one channel, liver_0012 is a case's name.
  if (numbered && count == 1 && numbered->second > 0 && !cases.contains(numbered->first)) numbered.reset();
  const std::string id = numbered ? numbered->first : stem;
  Case& scan_case = cases.emplace(id, Case{.id = id}).first->second;
  for (int channel = 0; channel < count; ++channel) {
    if (!numbered) add_file(scan_case, channels[channel], {file, channel, count});
    if (numbered && numbered->second == channel) add_file(scan_case, channels[channel], {file});
  }
  if (numbered && numbered->second >= count)
    findings.warnings.push_back(file.string() + ": is left out: dataset.json has no such channel");
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

std::vector<Path> images_in(const Path& folder) {
  return is_folder(folder) ? list_folder(folder).images : std::vector<Path>();
}

}  // namespace

std::optional<Dataset> read_decathlon(const Path& folder, const WantedChannels& wanted, Findings& findings) {
  const std::string folder_name = full_path(folder).filename().string();
  const bool part =
      folder_name.size() == 8 && (folder_name.starts_with("imagesT") || folder_name.starts_with("labelsT"));
  const Path root = part ? full_path(folder).parent_path() : folder;
  std::string subset = part ? folder_name.substr(6) : "Tr";
  if (!is_folder(root / ("images" + subset)) && !is_folder(root / ("labels" + subset))) subset.clear();
  const Path images = root / ("images" + subset), description = root / "dataset.json";
  const Path labels = root / (subset.empty() && is_folder(root / "masks") ? "masks" : "labels" + subset);

  std::map<std::string, Case> cases;
  for (const Path& file : images_in(labels))
    add_file(cases.emplace(nifti_stem(file), Case{.id = nifti_stem(file)}).first->second, std::nullopt,
             {file});
  const std::vector<Path> files = images_in(images);
  std::error_code ignored;
  const bool is_described = std::filesystem::exists(description, ignored);
  std::vector<std::string> channels;
  if (!cases.empty() && (!is_described || subset.empty()))
    channels = numbered_channels(files, cases.begin()->first);
  if (subset.empty() && channels.empty()) return std::nullopt;
  if (!is_described && wanted && !wanted->empty() && (channels.empty() || channels.size() == wanted->size()))
    channels = *wanted;
  if (is_described || channels.empty()) channels = read_channel_names(description);
  for (const Path& file : files) add_image(cases, file, channels, findings);
  if (cases.empty()) throw InputError("{}: holds no NIfTI image", images.string());
  if (!part && is_folder(root / "imagesTs") && !list_folder(root / "imagesTs").images.empty()) {
    findings.warnings.push_back((root / "imagesTs").string() +
                                ": is left out; name that folder to use its cases");
  }

  Dataset data{.layout = Layout::kDecathlon, .channels = channels};
  try {
    if (is_described) data.scheme = read_described_labels(description, channels);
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
