#pragma once

#include <functional>
#include <vector>

#include "data/dicom/series.h"

namespace gyrus {

// The series of one visit to the scanner.
struct Study {
  Path folder;  // the lowest that holds all its files
  std::vector<ImageSeries> series;

  const DicomTags& tags() const { return series[0].tags; }
};

// All that lie in or below `root`, however their files are spread over folders. Does not enter a folder that
// it `skips`. Folders are given as absolute paths.
std::vector<Study> find_studies(const Path& root, const std::function<bool(const Path&)>& skips = {});

// Stops at the first DICOM image.
bool holds_dicom(const Path& root);

}  // namespace gyrus
