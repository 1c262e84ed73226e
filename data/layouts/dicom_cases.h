#pragma once

#include <string>
#include <vector>

#include "data/layouts/dataset.h"

// DICOM studies as cases. They are named after their folders, never after their tags.
namespace gyrus {

// Adds the studies below `root` to the `cases` that image files there make. Those that have only a mask give
// it to the study beside it. Returns the folders of the studies.
std::vector<Path> add_dicom_cases(const Path& root, const ChannelHints& hints, std::vector<Case>& cases,
                                  Findings& findings);

// Where the path of one of the case's images is a folder, reads the DICOM series in it.
void open_series_folders(Case& scan_case, const ChannelHints& hints);

// The name of the case whose series, or whose one series, lie in `folder`.
std::string name_dicom_case(const Path& folder);

// Whether `inner` is `outer` or lies below it. Both must be full paths.
bool lies_in(const Path& inner, const Path& outer);

}  // namespace gyrus
