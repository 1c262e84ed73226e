#pragma once

#include <cstdint>
#include <vector>

#include "nn/compute.h"
#include "weights/imagenet.h"

// Classifies a photo with imported ImageNet weights, which shows that they were read correctly.
namespace gyrus {

struct Photo {
  int height = 0, width = 0;
  std::vector<std::uint8_t> rgb;  // (height, width, 3)
};

// A 224 x 224 photo is used as it is. Of any other, the central square of 7/8 of the shorter side is
// averaged to that size. The weights must have their top.
std::vector<float> imagenet_logits(const ImageNetWeights& weights, const Photo& photo,
                                   const Compute& compute);

}  // namespace gyrus
