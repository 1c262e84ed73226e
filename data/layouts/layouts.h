#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/layouts/dataset.h"

// The readers behind open_dataset, one for each way of storing cases, and what they share.
namespace gyrus {

// BraTS of every year, and a user's own folders.
Dataset read_case_folders(const Path& root, const ChannelHints& hints, Findings& findings);
// Decathlon and nnU-Net, and folders `images` and `labels` with files of the same names.
// Nothing if `folder` is neither such a data set nor its images or labels.
std::optional<Dataset> read_decathlon(const Path& folder, const ChannelHints& hints, Findings& findings);
// Nothing if `folder` is neither a BIDS data set nor a subject, session or `anat` folder of one.
std::optional<Dataset> read_bids(const Path& folder, Findings& findings);
// An image, or a folder of images or of folders with one each, for a model that takes these `channels`.
// Nothing if some file is named after one of them.
std::optional<Dataset> read_unnamed_images(const Path& path, const std::vector<std::string>& channels,
                                           Findings& findings);

Dataset read_path_table(const Path& table, Findings& findings);

struct FolderContents {
  std::vector<Path> images;
  std::vector<Path> folders;
};
// Sorted, and without hidden files and the leavings of archivers.
FolderContents list_folder(const Path& folder);

// What a file's name says that it holds.
struct FileRole {
  std::optional<std::string> modality;  // nothing for a mask
  std::string prefix;                   // what stands before the role, without the separator
};
// `own_channels` are names that it may end in, beside the MRI sequences and the words for a mask. If the only
// one is kPlainImage, that is any file that ends in none.
inline constexpr const char* kPlainImage = "image";
std::optional<FileRole> role_of(const Path& file, const std::vector<std::string>& own_channels = {});

// Whether a name speaks of labels, so that its image must never become a network's input by accident.
bool suggests_labels(std::string_view name);

// Gives a case an image or, without a modality, its mask. A second file for either is the case's problem.
void add_file(Case& scan_case, const std::optional<std::string>& modality, const ImageFile& file);

// Absolute, and without a separator at the end, so that it has a name and a parent.
Path full_path(const Path& path);

}  // namespace gyrus
