#pragma once

#include <algorithm>
#include <optional>

#include "data/images/volume.h"
#include "data/registration/motion.h"

// A first look at an image, which frees the registration from its intensity scale and its size.
namespace gyrus::rigid {

// Maps intensities to the range 0 to 1, clipping the extremes.
struct Window {
  float low = 0;
  float scale = 1;
  float fill = 0;  // the value that pads the image or replaces a stripped skull, which maps to 0

  float operator()(float value) const {
    return value == fill ? 0.0F : std::min(std::max((value - low) * scale, 0.0F), 1.0F);
  }
};

struct Survey {
  Window window;
  bool is_stripped = false;  // all around the anatomy is padding, with no air or bone between
  float threshold = 0;       // anatomy is brighter than this, after the window
  Extent anatomy;
};

// Nothing for an image that is constant, or nearly so.
std::optional<Survey> survey(const Volume<float>& image);

}  // namespace gyrus::rigid
