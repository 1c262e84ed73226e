#pragma once

#include <string>
#include <vector>

#include "data/dicom/dicom_file.h"

namespace gyrus {

struct SliceFile {
  Path path;
  std::string uid;
  int number = 0;
  int frames = 1;
  std::vector<Vector3> positions;
};

// The files that make one 3D image. A DICOM series with two echoes or three planes gives several of these.
struct ImageSeries {
  DicomTags tags;  // those of its first file
  std::vector<SliceFile> files;
  std::string folder_name;  // if it has a folder to itself
  std::string damage;       // names a file that is, or may be, one of its own

  int slices() const;
  // Such as: series 11 "T1post"
  std::string name() const;
};

// From the files of one folder. Copies of a file count once.
std::vector<ImageSeries> sort_into_series(const std::vector<DicomFile>& files);

// Adds `more` to `all`, as part of a series there if it is one.
void add_series(std::vector<ImageSeries>& all, ImageSeries more);

// Whether both have the same slice of the same series, so that one is a copy.
bool share_a_slice(const ImageSeries& a, const ImageSeries& b);

// How the slices of a series lie.
struct Stack {
  double step_mm = 0;    // from slice to slice
  double extent_mm = 0;  // over all slices
  std::string fault;     // why they make no image, such as "lacks 2 slices"
  std::string doubt;     // a sign that slices are missing at an end
};
Stack measure_stack(const ImageSeries& series, const std::vector<ImageSeries>& study);

}  // namespace gyrus
