#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/layouts/dataset.h"

// The readers behind open_dataset, one for each way of storing cases, and what they share.
namespace gyrus {

// BraTS of every year, and a user's own folders.
Dataset read_case_folders(const Path& root, Findings& findings);
// Decathlon and nnU-Net. Nothing if `folder` is neither such a data set nor its images or labels.
std::optional<Dataset> read_decathlon(const Path& folder, Findings& findings);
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
  std::optional<Modality> modality;  // nothing for a mask
  std::string prefix;                // what stands before the role, without the separator
};
std::optional<FileRole> role_of(const Path& file);

// Gives a case an image or, without a modality, its mask. A second file for either is the case's problem.
void add_file(Case& scan_case, std::optional<Modality> modality, const ImageFile& file);

// Absolute, and without a separator at the end, so that it has a name and a parent.
Path full_path(const Path& path);

}  // namespace gyrus
