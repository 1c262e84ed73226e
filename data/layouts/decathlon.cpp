#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/images/formats.h"
#include "data/layouts/case_names.h"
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
    std::string name = keyword(title).empty() ? kPlainImage : channel_name(title);
    while (!taken.insert(name).second) name += fmt::format("_{}", number);
    names.push_back(name);
  }
  return names;
}

// For "case_0002", the case and the number 2.
std::optional<std::pair<std::string, int>> split_channel_number(const std::string& stem) {
  constexpr std::size_t kSuffix = 5;
  if (stem.size() <= kSuffix || stem.substr(stem.size() - kSuffix, 3) != "_00") return std::nullopt;
  const std::optional<int> number = parse_integer(stem.substr(stem.size() - 2));
  if (!number) return std::nullopt;
  return std::pair(stem.substr(0, stem.size() - kSuffix), *number);
}

// The channels' names without a dataset.json: image, image_1 and so on, as many as the first case has.
std::vector<std::string> numbered_channels(const std::vector<Path>& files, const std::string& first_case) {
  int count = 0;
  for (const Path& file : files) {
    const auto numbered = split_channel_number(image_stem(file));
    if (image_stem(file) == first_case) count += read_image_header(file).frames;
    if (numbered && numbered->first == first_case) ++count;
  }
  std::vector<std::string> names;
  for (int i = 0; i < std::min(count, 1000); ++i)
    names.push_back(i == 0 ? kPlainImage : fmt::format("image_{}", i));
  return names;
}

// Either ID_0000, ID_0001 and so on, or ID with every channel. `cases` are those that have masks.
void add_images(std::map<std::string, Case>& cases, const std::vector<Path>& files,
                const std::vector<std::string>& channels, Findings& findings) {
  const auto count = static_cast<int>(channels.size());
  // With one channel, liver_0000 and liver_0012 may be the names of two cases.
  const bool are_numbered = count > 1 || std::ranges::all_of(files, [](const Path& file) {
                              return image_stem(file).ends_with("_0000");
                            });
  const auto has_mask = [&](const std::string& id) { return cases.contains(id) && cases[id].mask; };
  for (const Path& file : files) {
    const std::string stem = image_stem(file);
    auto numbered = has_mask(stem) ? std::nullopt : split_channel_number(stem);
    if (numbered && !are_numbered && !has_mask(numbered->first)) numbered.reset();
    const std::string id = numbered ? numbered->first : stem;
    Case& scan_case = cases.emplace(id, Case{.id = id}).first->second;
    for (int channel = 0; channel < count; ++channel) {
      if (!numbered) add_file(scan_case, channels[channel], {file, channel, count});
      if (numbered && numbered->second == channel) add_file(scan_case, channels[channel], {file});
    }
    if (numbered && numbered->second >= count)
      findings.warnings.push_back(
          fmt::format("{}: is left out: there are only {} channels", file.string(), count));
  }
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

std::vector<Path> images_in(const Path& folder) {
  return is_folder(folder) ? list_folder(folder).images : std::vector<Path>();
}

}  // namespace

std::optional<Dataset> read_decathlon(const Path& folder, const ChannelHints& hints, Findings& findings) {
  const std::string folder_name = full_path(folder).filename().string();
  const bool part =
      folder_name.size() == 8 && (folder_name.starts_with("imagesT") || folder_name.starts_with("labelsT"));
  const Path root = part ? full_path(folder).parent_path() : folder;
  std::string subset = part ? folder_name.substr(6) : "Tr";
  if (!is_folder(root / ("images" + subset)) && !is_folder(root / ("labels" + subset))) subset.clear();
  const Path images = root / ("images" + subset), description = root / "dataset.json";
  const Path labels = root / (subset.empty() && is_folder(root / "masks") ? "masks" : "labels" + subset);

  std::map<std::string, Case> cases;
  for (const Path& file : images_in(labels)) {
    const std::optional<FileRole> role = subset.empty() ? role_of(file) : std::nullopt;  // as in p01_mask
    const std::string id = role && !role->modality && !role->prefix.empty() ? role->prefix : image_stem(file);
    add_file(cases.emplace(id, Case{.id = id}).first->second, std::nullopt, {file});
  }
  const std::vector<Path> files = images_in(images);
  std::error_code ignored;
  const bool is_described = std::filesystem::exists(description, ignored);
  std::vector<std::string> channels;
  if (!cases.empty() && (!is_described || subset.empty()))
    channels = numbered_channels(files, cases.begin()->first);
  if (subset.empty() && channels.empty()) return std::nullopt;
  if (!is_described && hints.is_complete && (channels.empty() || channels.size() == hints.names.size()))
    channels = hints.names;
  if (is_described || channels.empty()) channels = read_channel_names(description);
  add_images(cases, files, channels, findings);
  if (cases.empty()) throw InputError("{}: holds no NIfTI, NRRD or MetaImage file", images.string());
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

std::optional<Dataset> read_unnamed_images(const Path& path, const std::vector<std::string>& channels,
                                           Findings& findings) {
  const FolderContents contents = is_folder(path) ? list_folder(path) : FolderContents{.images = {path}};
  std::vector<Path> folders = contents.images.empty() ? contents.folders : std::vector<Path>{path};
  Dataset data{.channels = channels};
  for (const Path& folder : folders) {
    std::vector<Path> files = folder == path ? contents.images : images_in(folder);
    if (is_folder(path)) {
      const auto is_named = [&](const Path& file) {
        const std::optional<FileRole> role = role_of(file, channels);
        return role && role->modality && role->prefix != image_stem(file) &&
               std::ranges::any_of(channels,
                                   [&](const std::string& it) { return same_channel(it, *role->modality); });
      };
      if (std::ranges::any_of(files, is_named)) return std::nullopt;
      std::erase_if(files,
                    [](const Path& file) { return role_of(file) && !role_of(file)->modality; });  // masks
    }
    std::map<std::string, Case> cases;
    add_images(cases, files, channels, findings);
    if (folder != path && cases.size() > 1) return std::nullopt;
    for (auto& [id, scan_case] : cases) {
      // As in p01/scan.nii.gz, the folder may tell more than the file.
      if (is_folder(path) && cases.size() == 1 &&
          (folder != path || id.find_first_of("0123456789") == std::string::npos))
        scan_case.id = name_case(folder, id);
      scan_case.source = folder;
      data.cases.push_back(std::move(scan_case));
    }
  }
  return data.cases.empty() ? std::nullopt : std::optional(std::move(data));
}

}  // namespace gyrus
