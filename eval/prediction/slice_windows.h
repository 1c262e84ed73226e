#pragma once

#include <vector>

#include "data/sampling/anchors.h"

// About half of a brain's box is background. So a dense net sees only a window round each slice's own brain.
namespace gyrus {

inline constexpr int kWindowMargin = 2;        // voxels of background round the brain
inline constexpr int kPixelsPerPlan = 40'000;  // that the network could take in the time a new size costs

// Slices that go through the network at one size.
struct SliceGroup {
  Framing framing;
  std::vector<op::Anchor> anchors;
};

// Every slice across `normal` that shows anything, largest first. Each size needs a plan, so a slice shares
// the size of larger ones unless a new one saves more than it costs. The windows depend on the scan alone.
// Their sides are multiples of the network's `size_multiple`.
std::vector<SliceGroup> slice_windows(const Scan& scan, int normal, int size_multiple = 1);

}  // namespace gyrus
