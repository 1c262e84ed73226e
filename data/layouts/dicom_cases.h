#pragma once

#include <string>
#include <vector>

#include "data/layouts/dataset.h"

// DICOM studies as cases. They are named after their folders, never after their tags.
namespace gyrus {

// Adds the studies below `root` to the `cases` that image files there make, and returns whether there are
// any. A study takes its mask from a case that has no image, or from the paths that were `left_out`. Its own
// folders are removed from those.
bool add_dicom_cases(const Path& root, const ChannelHints& hints, std::vector<Case>& cases,
                     std::vector<std::string>& left_out, Findings& findings);

// Where the path of one of the case's images is a folder, reads the DICOM series in it.
void open_series_folders(Case& scan_case, const ChannelHints& hints);

// The name of the case whose series, or whose one series, lie in `folder`.
std::string name_dicom_case(const Path& folder);

}  // namespace gyrus
