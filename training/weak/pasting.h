#pragma once

#include <vector>

#include "data/sampling/resident.h"

namespace gyrus {

// Copies of some of the examples' scans, each with a real contour's tumour pasted in: mirrored or not,
// resized, and with more or less contrast. A few outlines thus become many tumours, in many brains. The
// copies' labels are the examples', with the pasted ones over them. Empty if no example has an outline.
std::vector<Scan> paste_tumours(std::span<const Example> examples, std::uint64_t seed);

}  // namespace gyrus
