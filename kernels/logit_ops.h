#pragma once

#include <string_view>

#include "kernels/crop_ops.h"

// The ops that gather the logits of slices into a volume. Both update the same outputs in place: the weights,
// the logits and, if the model has them, the flip logits. Each is fp32, (z, y, x, target), in any shape.
namespace gyrus::op {

// crops, volumes, logits[, flip logits] -> weights += w, logits += w * logit[, flip logits += w * flip]
//
// The reverse of CropImages, for the voxels that are kInside. w is 1, or else -log sigmoid(flip). A sum whose
// weight is 0 counts as 0, whatever it holds. The crops are of one plane of one volume and may be mirrored,
// but not turned. Those of one slice follow each other. A crop of a negative slice adds nothing.
struct AddLogits {
  static constexpr std::string_view kName = "logits.add";
  int cell = 1;  // pixels per logit, along each axis
  int targets = 1;
  std::uint8_t channels[128] = {};  // of the logits, by target
  bool is_exclusive = false;        // the logits are a softmax's, and that of channel 0 is taken from each
};

// Divides the sums by their weights, and sets the weights to 0 for the next volume.
struct MeanLogits {
  static constexpr std::string_view kName = "logits.mean";
  float background = 0;  // where nothing was added
};

}  // namespace gyrus::op
