#pragma once

#include <vector>

#include "eval/scoring/run_mask.h"

namespace gyrus {

// The exact Euclidean distance in mm from each voxel of `from` to the nearest voxel of `to`, which must not
// be empty. The result is in no particular order.
std::vector<double> nearest_distances(const RunMask& from, const RunMask& to, const Vector3& spacing);

}  // namespace gyrus
