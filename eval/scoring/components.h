#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "eval/scoring/run_mask.h"
#include "models/model.h"

namespace gyrus {

// A mask's 26-connected components, numbered from 0 in the order of their first voxels.
struct Components {
  std::vector<int> of_run;           // by RunMask::index
  std::vector<std::int64_t> voxels;  // by component
};

Components label_components(const RunMask& mask);

struct Removal {
  int components = 0;
  double mm3 = 0;
};

// Post-processing: clears each component of the foreground under that size, provided that
// the mask has a larger one. The largest always stays, so a small tumour is never erased.
Removal drop_small_components(std::span<std::uint8_t> labels, const Grid& grid, double smallest_mm3);

// The volume of each lesion in a true mask. Specks beside a lesion are part of it.
std::vector<double> lesion_volumes_mm3(LabelView labels, const Grid& grid);

// The size for post-processing that spares such lesions: half of their 5th percentile, and no more than
// kSmallComponentMm3.
double smallest_lesion_mm3(const std::vector<double>& lesion_volumes);

}  // namespace gyrus
