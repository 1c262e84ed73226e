#pragma once

#include <array>
#include <cstdint>

#include "base/random.h"
#include "data/images/mask.h"

namespace gyrus {

struct Phantom {
  std::array<Volume<std::int16_t>, 4> images;  // in the order of kModalities
  Mask mask;
};

// One synthetic brain, centred on the world's origin. Its labels are drawn at `outline` times the size of
// each region that its images show; the images depend on `random` and `tumour` alone.
Phantom draw_phantom(const Grid& grid, Random random, bool tumour, float outline);

}  // namespace gyrus
