#pragma once

#include <algorithm>

#include "kernels/call.h"
#include "kernels/fused_ops.h"

// The convolutions that our own tensor-core kernels are for: those that memory bounds, where fusing saves
// more than cuDNN's better use of the tensor cores gains.
namespace gyrus::cuda {

// A call of any of the convolution ops, in the terms of the forward one.
struct ConvShape {
  Shape weights;
  op::ConvGeometry geometry;

  explicit ConvShape(const Call& call) {
    if (call.op == op::Conv::kName) {
      weights = call.inputs[1].shape;
      geometry = call.as<op::Conv>();
    } else if (call.op == op::ConvDataGradient::kName) {
      weights = call.inputs[1].shape;
      geometry = call.as<op::ConvDataGradient>();
    } else if (call.op == op::ConvWeightGradient::kName) {
      weights = call.outputs[0].shape;
      geometry = call.as<op::ConvWeightGradient>();
    } else {
      weights = call.inputs[op::ConvNormGradient::kWeights].shape;
      geometry = call.as<op::ConvNormGradient>();
    }
  }

  bool is_1x1() const { return weights.h * weights.w == 1 && geometry.stride == 1 && geometry.padding == 0; }
  // It keeps the image's size, and a block's weights fit in shared memory.
  bool is_small_3x3() const {
    return weights.h == 3 && weights.w == 3 && geometry.stride == 1 && geometry.padding == geometry.dilation &&
           weights.n <= 64 && weights.c * std::max(weights.n, 16) <= 64 * 64;
  }
};

// In 16 bits, with all operands in whole vectors of 8 channels. A whole input of a 3x3 convolution that is
// not normalised, and so its weights too, may have half a vector more.
inline bool suits_mma(const Call& call) {
  const ConvShape conv(call);
  const bool reads_x = call.op == op::Conv::kName || call.op == op::ConvWeightGradient::kName;
  const bool takes_halves = reads_x && conv.is_small_3x3() && !call.input_moments;
  const auto fits = [&](const Operand& operand) {
    const bool is_whole_input = takes_halves && operand.is_dense() && operand.shape.c == conv.weights.c;
    return (operand.offset | operand.shape.c | operand.pitch) % (is_whole_input ? 4 : 8) == 0;
  };
  const bool has_fitting_epilogue = call.op == op::Conv::kName || (!call.bias && !call.relu && !call.output_moments);
  return size_of(call.precision()) == 2 && (conv.is_1x1() || conv.is_small_3x3()) && conv.weights.n % 8 == 0 &&
         std::ranges::all_of(call.operands(), fits) && has_fitting_epilogue &&
         (call.op != op::ConvWeightGradient::kName || (!call.addend && call.outputs[0].is_dense())) &&
         (reads_x || !call.input_moments);
}

}  // namespace gyrus::cuda
