#pragma once

#include "kernels/ops.h"

// Ops that only the fusion passes make, and only for a back end that has a kernel for them.
namespace gyrus::op {

// conv.dgrad, and then norm.bwd with that result as its dy. The operands are norm.bwd's, except that kDy is
// the convolution's dy, and that its weights and its [addend] follow. dx may not overwrite x.
struct ConvNormGradient : ConvGeometry, NormGradient {
  static constexpr std::string_view kName = "conv.dgrad_norm";
  enum ConvInput { kWeights = kDeferredIn + 1, kConvAddend };
};

// Several norm.track in one launch: the inputs of each in turn -> the outputs of each in turn
struct NormTrackAll {
  static constexpr std::string_view kName = "norm.track_all";
  static constexpr int kMostLayers = 32;
  float momentum;
};

}  // namespace gyrus::op
