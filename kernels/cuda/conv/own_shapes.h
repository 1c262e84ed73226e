#pragma once

#include <algorithm>
#include <array>

#include "kernels/conv_call.h"

// The convolutions and linear layers that our own kernels are for: those whose speed is limited by memory.
// There, fusing saves more time than the libraries gain by their better use of the tensor cores.
namespace gyrus::cuda {

// In 16 bits, each pixel of it is whole vectors of 16 bytes.
inline bool fills_vectors(const Operand& operand) {
  return (operand.offset | operand.shape.c | operand.pitch) % 8 == 0;
}

inline constexpr int kMostNarrowOutputs = 5;

// For a call of any of the linear ops.
inline bool is_narrow_linear(const Call& call) {
  const bool makes_dx = call.op == op::LinearDataGradient::kName;
  const Operand& weights = call.op == op::LinearWeightGradient::kName ? call.outputs[0] : call.inputs[1];
  const Operand& wide = makes_dx ? call.outputs[0] : call.inputs[0];
  return size_of(call.precision()) == 2 && weights.shape.n <= kMostNarrowOutputs &&
         std::ranges::all_of(std::array{weights, wide, call.fused.addend, call.fused.input_moments},
                             fills_vectors) &&
         !call.fused.bias && !call.fused.has_activation() && !call.fused.output_moments &&
         (makes_dx ? !call.fused.input_moments : !call.fused.addend);
}

// A call of any of the convolution ops, in the terms of the forward one.
struct ConvShape {
  Shape weights;
  op::ConvGeometry geometry;

  explicit ConvShape(const Call& call) {
    const ConvCall conv = as_convolution(call).value();
    weights = conv.weights.shape;
    geometry = conv.geometry;
  }

  bool is_1x1() const { return weights.h * weights.w == 1 && geometry.stride == 1 && geometry.padding == 0; }
  // It keeps the image's size, and a block's weights fit in shared memory.
  bool is_small_3x3() const {
    return weights.h == 3 && weights.w == 3 && geometry.stride == 1 &&
           geometry.padding == geometry.dilation && weights.n <= 64 &&
           weights.c * std::max(weights.n, 16) <= 64 * 64;
  }
};

// In 16 bits, with all operands in whole vectors of 8 channels. A whole input of a 3x3 convolution that is
// not normalised, and so its weights too, may have half a vector more.
inline bool suits_mma(const Call& call) {
  const ConvShape conv(call);
  const bool reads_x = call.op == op::Conv::kName || call.op == op::ConvWeightGradient::kName;
  const bool takes_halves = reads_x && conv.is_small_3x3() && !call.fused.input_moments;
  const auto fits = [&](const Operand& operand) {
    const bool is_whole_input = takes_halves && operand.is_dense() && operand.shape.c == conv.weights.c;
    return (operand.offset | operand.shape.c | operand.pitch) % (is_whole_input ? 4 : 8) == 0;
  };
  const bool has_fitting_epilogue =
      call.op == op::Conv::kName ||
      (!call.fused.bias && !call.fused.has_activation() && !call.fused.output_moments);
  return size_of(call.precision()) == 2 && (conv.is_1x1() || conv.is_small_3x3()) &&
         conv.weights.n % 8 == 0 && std::ranges::all_of(call.operands(), fits) && has_fitting_epilogue &&
         (call.op != op::ConvWeightGradient::kName || (!call.fused.addend && call.outputs[0].is_dense())) &&
         (reads_x || !call.fused.input_moments);
}

}  // namespace gyrus::cuda
