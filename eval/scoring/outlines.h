#pragma once

#include <array>
#include <vector>

#include "eval/scoring/run_mask.h"

namespace gyrus {

// A closed line through the middles of the voxel faces that part a mask from its surroundings.
struct Outline {
  // In half voxels from the slice's corner, so voxel (x, y) has its centre at (2x + 1, 2y + 1).
  std::vector<std::array<int, 2>> corners;
  std::array<int, 2> voxel;  // one of the mask's that the line passes
};

// One for each piece of the slice `z`, and one for each hole. Voxels that share a corner are one piece.
std::vector<Outline> trace_outlines(const RunMask& mask, int z);

}  // namespace gyrus
