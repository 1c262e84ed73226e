#pragma once

#include <cstdint>
#include <vector>

#include "data/preparation/scan.h"

namespace gyrus {

// Blurs with (1, 2, 1) / 4 along an axis of that length and stride.
void blur_along(std::vector<float>& values, std::int64_t length, std::int64_t stride);

// The same along each axis of a scan, but for axes of thick slices.
std::vector<float> blurred(std::vector<float> values, const Scan& scan);

// For each voxel, the mean of the values within `radius_mm` along each axis.
std::vector<float> local_mean(std::vector<float> values, const Scan& scan, float radius_mm);

}  // namespace gyrus
