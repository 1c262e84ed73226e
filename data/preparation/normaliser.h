#pragma once

#include <cmath>
#include <cstdint>

#include "data/images/volume.h"
#include "data/task.h"

namespace gyrus {

// z = (x - mean) * scale
struct Normaliser {
  float mean = 0;
  float scale = 0;  // to units of kVoxelUnit

  // Zero, which is the background, stays zero.
  std::int16_t operator()(float voxel) const {
    float value = voxel != 0 ? (voxel - mean) * scale : 0;
    value = value < -32767 ? -32767 : value;
    value = value > 32767 ? 32767 : value;
    return static_cast<std::int16_t>(value + std::copysign(0.5F, value));
  }
};

// From an even sample of the modality's own voxels, which are those other than zero. Each tail is pulled in
// to its last 0.5%, so that neither missing coverage nor saturated voxels move the rest.
Normaliser fit_normaliser(const Volume<float>& image, Normalisation normalisation);

}  // namespace gyrus
