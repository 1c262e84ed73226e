#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "data/images/image.h"
#include "data/layouts/dataset.h"

namespace gyrus {

// Knows an image by its voxels, whatever its file's name, compression, type and axis order. Each hash is of
// the values that are not zero and of where they lie. Both are 0 for no image.
struct ImageHash {
  std::uint64_t in_world = 0;  // padding and cropping leave it alone
  std::uint64_t in_grid = 0;   // a new origin leaves it alone

  void add_to(Content& content) const;
};

// What one pass over an image finds.
struct ImageSurvey {
  Box box;  // of the voxels that hold a value
  std::int64_t non_finite = 0;
  ImageHash hash;
};

// `zero` is ImageHeader::zero_tolerance.
inline bool holds_value(float voxel, float zero) {
  return std::abs(voxel) > zero && std::abs(voxel) <= std::numeric_limits<float>::max();
}

// Refuses a file with another number of volumes than `file` expects.
ImageSurvey survey_image(const Image& image, const ImageFile& file);

// Gives each of `cases` the content of its patient's other visits among `all`, from one image of each: the
// first of `modalities` that it has. An image that cannot be read adds nothing.
void add_other_visits(std::vector<Case>& cases, const std::vector<Case>& all,
                      const std::vector<std::string>& modalities);

}  // namespace gyrus
