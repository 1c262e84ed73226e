#pragma once

#include <cstdint>

#include "data/images/image.h"

// Measures an image against its own background and tissue, so that what follows needs neither exact zeros nor
// a known scale.
namespace gyrus {

// In per cent: 0 is background, 100 is ordinary tissue, and all that stands out from the background is over
// 0.
using Brightness = Volume<std::uint8_t>;

struct Levels {
  float background = 0;
  float noise = 0;         // values within this of the background are background
  float tissue = 0;        // the median, above the background
  bool is_signed = false;  // tissue lies on both sides of the background, as after a z-score within the brain
  double faint_share = 0;  // of the voxels that hold a value, those under 3% of `tissue`
};

// `box` holds all the voxels that are not zero.
Levels measure_levels(const Image& image, int frame, const Box& box);

Brightness measure_brightness(const Image& image, int frame, const Box& box, const Levels& levels);

}  // namespace gyrus
