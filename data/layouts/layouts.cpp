#include "data/layouts/layouts.h"

#include <algorithm>

#include "base/error.h"
#include "data/images/formats.h"
#include "data/tables/spreadsheet.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr std::string_view kSeparators = "_-. ";

bool is_among(const std::string& word, std::string_view words) {
  return words.contains(" " + lower_case(word) + " ");
}

// By the names of the MRI sequences, and the words for a mask.
std::optional<FileRole> standard_role(const Path& file) {
  const std::string stem = image_stem(file);
  const std::vector<std::string> words = split(stem, kSeparators);
  int end = static_cast<int>(words.size());
  while (end > 0 && is_among(words[end - 1], " brain bet stripped reg registered coreg n4 ")) --end;

  // Two words before one, so that "t2_flair" and "ce_t1" are not taken for their last word.
  for (int begin = std::max(end - 2, 0); begin < end; ++begin) {
    const std::string phrase = words[begin] + (begin + 1 < end ? words[begin + 1] : "");
    const auto modality = find_modality(phrase);
    const bool is_outline = begin + 1 == end && is_among(phrase, " gtv dseg ");  // "d_seg" is case d's
    if (!modality && (column_name(phrase) != "mask" &&
                      !is_among(phrase, " tumour tumor tumourmask tumormask ") && !is_outline))
      continue;
    const auto other_mask = [](const std::string& word) {
      return is_among(word, " brain bet head skull pred predicted prediction ");
    };
    if (!modality && (end != std::ssize(words) || (begin > 0 && other_mask(words[begin - 1])))) break;

    std::size_t start = stem.size();
    for (int i = static_cast<int>(words.size()) - 1; i >= begin; --i) start = stem.rfind(words[i], start - 1);
    // BIDS marks a contrast agent as in "sub-01_ce-gadolinium_T1w".
    if (const std::size_t agent = ("_" + stem).find("_ce-"); modality == "t1" && agent < start)
      return FileRole{"t1ce", stem.substr(0, agent == 0 ? 0 : agent - 1)};
    return FileRole{modality, stem.substr(0, start == 0 ? 0 : start - 1)};
  }
  return std::nullopt;
}

}  // namespace

FolderContents list_folder(const Path& folder) {
  FolderContents contents;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (std::error_code ignored; entry.is_directory(ignored)) {
      contents.folders.push_back(entry.path());
    } else if (!image_stem(name).empty()) {
      contents.images.push_back(entry.path());
    }
  }
  if (error) throw InputError("{}: cannot be read: {}", folder.string(), error.message());
  std::ranges::sort(contents.images);
  std::ranges::sort(contents.folders);
  return contents;
}

bool suggests_labels(std::string_view name) {
  const std::string word = keyword(name);
  const auto has_part = [&](const char* part) { return word.contains(part); };
  const auto is_word = [](const std::string& own) { return is_among(own, " gt roi gtv ctv ptv brain "); };
  return std::ranges::any_of(std::array{"mask", "seg", "label", "pred", "prob", "truth", "annot", "contour",
                                        "outline", "lesion", "tumo", "rater"},
                             has_part) ||
         std::ranges::any_of(split(name, kSeparators), is_word);
}

std::optional<FileRole> role_of(const Path& file, const std::vector<std::string>& own_channels) {
  const std::string stem = image_stem(file);
  if (is_slicer_segmentation(file)) {
    if (const std::optional<FileRole> role = standard_role(file)) return FileRole{std::nullopt, role->prefix};
    const bool is_of_brain = keyword(stem).ends_with("brain") || keyword(stem).ends_with("brainmask");
    return is_of_brain ? std::nullopt : std::optional(FileRole{std::nullopt, stem});
  }
  // The longest ending first, so that "dwi_b0" is not taken for a channel "b0".
  for (std::size_t start = 0; start < stem.size(); ++start) {
    if (start > 0 && !kSeparators.contains(stem[start - 1])) continue;
    for (const std::string& channel : own_channels) {
      if (!find_modality(channel) && keyword(stem.substr(start)) == keyword(channel))
        return FileRole{channel, stem.substr(0, start == 0 ? 0 : start - 1)};
    }
  }
  if (std::optional<FileRole> role = standard_role(file)) return role;
  const bool is_plain = own_channels.size() == 1 && own_channels[0] == kPlainImage && !suggests_labels(stem);
  return is_plain ? std::optional(FileRole{kPlainImage, stem}) : std::nullopt;
}

void add_file(Case& scan_case, const std::optional<std::string>& modality, const ImageFile& file) {
  const auto clash = [&](const Path& first) {
    return fmt::format("{} and {} are both the {} of case {}. Remove one, or list the files in a CSV",
                       first.string(), file.path.filename().string(), modality ? *modality : "mask",
                       scan_case.id);
  };
  if (modality) {
    const auto [held, added] = scan_case.images.emplace(*modality, file);
    if (!added) scan_case.images[*modality].problems.push_back(clash(held->second.path));
  } else if (scan_case.mask) {
    scan_case.mask_problems.push_back(clash(*scan_case.mask));
  } else {
    scan_case.mask = file.path;
  }
}

Path full_path(const Path& path) {
  return (std::filesystem::absolute(path) / "").lexically_normal().parent_path();
}

}  // namespace gyrus
