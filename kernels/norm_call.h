#pragma once

#include "kernels/call.h"
#include "kernels/fused_ops.h"

// The forms of normalisation and activation that a kernel must declare before it is offered them.
namespace gyrus {

// The settings of norm.bwd, alone or inside conv.dgrad_norm. Null for another op.
inline const op::NormGradient* as_norm_gradient(const Call& call) {
  if (call.op == op::ConvNormGradient::kName) return &call.as<op::ConvNormGradient>();
  return call.op == op::NormGradient::kName ? &call.as<op::NormGradient>() : nullptr;
}

// Whether the call reads or writes moments that differ from sample to sample. With a batch of one, instance
// norm is the same as batch norm.
inline bool has_instance_norm(const Call& call) {
  if (call.op == op::NormStatistics::kName) return call.outputs[0].shape.n > 1;
  const bool normalises = call.op == op::Norm::kName || as_norm_gradient(call) != nullptr;
  return (normalises && call.inputs[op::Norm::kMoments].shape.n > 1) ||
         call.fused.input_moments.shape.n > 1 || call.fused.output_moments.shape.n > 1;
}

inline bool has_leaky_relu(const Call& call) {
  Activation own = Activation::kNone;
  if (call.op == op::Relu::kName) own = call.as<op::Relu>().activation;
  if (call.op == op::ReluGradient::kName) own = call.as<op::ReluGradient>().activation;
  if (const op::NormGradient* gradient = as_norm_gradient(call)) own = gradient->activation;
  constexpr Activation kLeaky = Activation::kLeakyRelu;
  return own == kLeaky || call.fused.activation == kLeaky || call.fused.input_activation == kLeaky;
}

}  // namespace gyrus
