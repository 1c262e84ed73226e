#pragma once

#include <span>
#include <vector>

#include "data/registration/survey.h"

namespace gyrus::rigid {

// Blurred copies of the image with values from 0 to 1, one for each of the rising `resolutions` (mm). Each
// keeps the image's own axes, and has voxels of about its resolution where the image's are smaller.
std::vector<Volume<float>> build_pyramid(const Volume<float>& image, const Window& window,
                                         std::span<const double> resolutions);

}  // namespace gyrus::rigid
