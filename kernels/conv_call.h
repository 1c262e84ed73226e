#pragma once

#include <optional>

#include "kernels/call.h"
#include "kernels/fused_ops.h"

namespace gyrus {

// What the ops of convolutions and linear layers have in common. A linear layer is a 1x1 convolution.
struct ConvCall {
  enum class Direction : std::uint8_t { kForward, kToData, kToWeights };

  Direction direction;
  op::ConvGeometry geometry;
  Operand x, weights, y;  // or their gradients, where the op has those

  bool is_pointwise() const { return weights.shape.positions() == 1 && geometry.padding.is_unset(); }
  bool is_2d() const { return geometry.is_2d() && x.shape.d == 1 && weights.shape.d == 1; }
  // What the forward pass or the data gradient reads, and what it writes.
  const Operand& source() const { return direction == Direction::kForward ? x : y; }
  const Operand& target() const { return direction == Direction::kForward ? y : x; }
};

// Nothing for another op.
inline std::optional<ConvCall> as_convolution(const Call& call) {
  using enum ConvCall::Direction;
  const auto &in = call.inputs, &out = call.outputs;
  if (call.op == op::Conv::kName) return ConvCall{kForward, call.as<op::Conv>(), in[0], in[1], out[0]};
  if (call.op == op::Linear::kName) return ConvCall{kForward, {}, in[0], in[1], out[0]};
  if (call.op == op::ConvDataGradient::kName)
    return ConvCall{kToData, call.as<op::ConvDataGradient>(), out[0], in[1], in[0]};
  if (call.op == op::LinearDataGradient::kName) return ConvCall{kToData, {}, out[0], in[1], in[0]};
  if (call.op == op::ConvWeightGradient::kName)
    return ConvCall{kToWeights, call.as<op::ConvWeightGradient>(), in[0], out[0], in[1]};
  if (call.op == op::LinearWeightGradient::kName) return ConvCall{kToWeights, {}, in[0], out[0], in[1]};
  using Fused = op::ConvNormGradient;
  if (call.op == Fused::kName)
    return ConvCall{kToData, call.as<Fused>(), out[0], in[Fused::kWeights], in[Fused::kDy]};
  return std::nullopt;
}

}  // namespace gyrus
