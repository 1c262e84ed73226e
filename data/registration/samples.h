#pragma once

#include <vector>

#include "data/registration/interpolator.h"
#include "data/registration/survey.h"

namespace gyrus::rigid {

// A point of one image, at which the other is compared with it.
struct Sample {
  Point point{};  // in the image's world
  float value = 0;
};

// About `count` points of `image`, evenly spread over where `outline`, a more blurred copy, shows anatomy.
// They lie at random between the voxels. At voxel centres, the similarity would have false peaks wherever the
// two grids coincide. The seed is fixed.
std::vector<Sample> draw_samples(const Volume<float>& image, const Volume<float>& outline, float threshold,
                                 int count);

// Those that `to_image` takes into `image`.
std::vector<Sample> samples_within(const std::vector<Sample>& samples, const Volume<float>& image,
                                   const Affine& to_image);

}  // namespace gyrus::rigid
