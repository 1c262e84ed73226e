#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/layouts/dataset.h"

// The readers behind open_dataset, one for each way of storing cases, and what they share.
namespace gyrus {

// BraTS of every year, and a user's own folders.
Dataset read_case_folders(const Path& root, const WantedChannels& channels, Findings& findings);
// Decathlon and nnU-Net, and folders `images` and `labels` with files of the same names.
// Nothing if `folder` is neither such a data set nor its images or labels.
std::optional<Dataset> read_decathlon(const Path& folder, const WantedChannels& channels, Findings& findings);
// Nothing if `folder` is neither a BIDS data set nor a subject, session or `anat` folder of one.
std::optional<Dataset> read_bids(const Path& folder, Findings& findings);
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
  bool is_prefix_the_case = false;      // whatever its folder is called
};
// `own_channels` are names that it may end in, beside the MRI sequences and the words for a mask. They are
// also numbered as nnU-Net does (case_0000), and the only one of a list may go without any ending.
std::optional<FileRole> role_of(const Path& file, const std::vector<std::string>& own_channels = {});

// Whether a name speaks of labels, so that its image must never become a network's input by accident.
bool suggests_labels(std::string_view name);

// For "case_0002", the case and the number 2.
std::optional<std::pair<std::string, int>> split_channel_number(const std::string& stem);

// Gives a case an image or, without a modality, its mask. A second file for either is the case's problem.
void add_file(Case& scan_case, const std::optional<std::string>& modality, const ImageFile& file);

// Absolute, and without a separator at the end, so that it has a name and a parent.
Path full_path(const Path& path);

}  // namespace gyrus
