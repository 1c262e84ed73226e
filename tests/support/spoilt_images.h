#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/random.h"
#include "data/images/volume.h"

// What ordinary processing does to a clean, stripped image.
namespace gyrus::testing {

// Noise in the background, then a scale and an offset, then padding with zeros.
inline Volume<float> spoil(Volume<float> image, Random random) {
  const float noise = std::pow(10.0F, random.uniform(-3, 0.7F));
  const float scale = std::pow(10.0F, random.uniform(-4, 4)), offset = random.uniform(-2000, 2000);
  for (float& value : image.voxels)
    value = (value + (value == 0 ? noise * random.normal() : 0) + offset) * scale;
  Box padded{{}, image.grid.size};
  for (int a = 0; a < 3; ++a) {
    padded.begin[a] -= static_cast<int>(random.below(6));
    padded.end[a] += static_cast<int>(random.below(6));
  }
  return realign(image, image.grid.cropped(padded));
}

// The weights that interpolate midway between two voxels.
inline const std::vector<float> kLinear{0.5F, 0.5F};
inline const std::vector<float> kLanczos{0.0245F, -0.1359F, 0.6114F, 0.6114F, -0.1359F, 0.0245F};

// By half a voxel along each axis.
inline Volume<float> shift_half(Volume<float> image, const std::vector<float>& weights) {
  const Grid& grid = image.grid;
  std::int64_t step = 1;
  for (int a = 0; a < 3; step *= grid.size[a++]) {
    std::vector<float> shifted(image.voxels.size());
    for (std::int64_t i = 0; i < grid.voxel_count(); ++i) {
      for (std::int64_t tap = 0; tap < std::ssize(weights); ++tap) {
        const std::int64_t away = tap - std::ssize(weights) / 2, place = i / step % grid.size[a] + away;
        if (place >= 0 && place < grid.size[a]) shifted[i] += weights[tap] * image.voxels[i + away * step];
      }
    }
    image.voxels = std::move(shifted);
  }
  return image;
}

// Clears what lies outside the brain of `clean`, once that is shifted too.
inline Volume<float> masked_again(Volume<float> shifted, Volume<float> clean) {
  for (float& value : clean.voxels) value = value != 0 ? 1 : 0;
  const Volume<float> brain = shift_half(std::move(clean), kLinear);
  for (std::size_t i = 0; i < brain.voxels.size(); ++i) shifted.voxels[i] *= brain.voxels[i] >= 0.5F ? 1 : 0;
  return shifted;
}

// Puts a dark skull and a bright scalp round a brain that is centred in its grid.
inline Volume<float> with_skull(const Volume<float>& brain) {
  Box padded{{-5, -5, -5}, brain.grid.size};
  for (int& end : padded.end) end += 5;
  Volume<float> head = realign(brain, brain.grid.cropped(padded));
  const float bright = 0.7F * std::ranges::max(brain.voxels);
  for (int z = 0; z < head.grid.size[2]; ++z) {
    for (int y = 0; y < head.grid.size[1]; ++y) {
      for (int x = 0; x < head.grid.size[0]; ++x) {
        const Vector3 mm = head.grid.to_world({1.0 * x, 1.0 * y, 1.0 * z});
        const double radius = std::hypot(mm[0] / 82, mm[1] / 96, mm[2] / 76);
        if (head.at(x, y, z) == 0 && radius < 1) head.at(x, y, z) = radius > 0.91 ? bright : bright / 20;
      }
    }
  }
  return head;
}

}  // namespace gyrus::testing
