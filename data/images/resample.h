#pragma once

#include <vector>

#include "data/images/volume.h"

namespace gyrus {

// One output voxel along an axis, as a weighted sum of neighbouring input voxels.
struct Taps {
  int first = 0;
  std::vector<float> weights;
};

// For `outputs` voxels, each `ratio` times as long as the `inputs` voxels, from the same edge. Longer ones
// average what they cover, with 0 past the end; shorter ones interpolate linearly.
std::vector<Taps> resampling_taps(int inputs, int outputs, double ratio);

// The grid from the same corner with voxels `ratios` times as long, and just enough of them to cover it.
Grid scaled_grid(const Grid& grid, const Vector3& ratios);

// Onto a grid with the same corner and axes, but other voxel sizes.
Volume<float> resample(Volume<float> volume, const Grid& grid);

// How many voxels of `from` one of `to` spans along an axis: exactly 1 where they are equal.
double voxel_ratio(const Grid& from, const Grid& to, int axis);

}  // namespace gyrus
