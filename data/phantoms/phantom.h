#pragma once

#include <cstdint>

#include "base/files.h"
#include "data/images/grid.h"

namespace gyrus {

// Synthetic brains. Images never depend on the grade.
struct PhantomSettings {
  int cases = 12;
  std::uint64_t seed = 0;
  Index3 size{64, 72, 56};  // over 160 x 180 x 140 mm, so these voxels are 2.5 mm
  double lgg_share = 0.3;
  double clear_share = 0;  // of cases with no tumour
  // Draws each region of an LGG case smaller than that of an HGG case with the same images.
  bool labels_depend_on_grade = false;
};

// Writes a data set in the BraTS 2018 layout, in place of any earlier phantoms in `folder`. Refuses a folder
// that holds other images.
void write_phantoms(const Path& folder, const PhantomSettings& settings);

// Whether write_phantoms made this image.
bool is_phantom(const Path& image);

}  // namespace gyrus
