#pragma once

#include "kernels/cuda/context.h"

// Small kernels that translate a convolution's per-channel operands to and from the forms that cuDNN has.
namespace gyrus::cuda {

// Rounds the call's fp32 bias to the target's type.
void round_bias(const Call& call, const Operand& target, const Queue& queue);
// The normalisation of the call's input as x * scale + shift, in fp16.
void make_scale_and_shift(const Call& call, const Operand& scale, const Operand& shift, const Queue& queue);
// The call's output_moments, from the sums of its output and of that output's squares.
void finish_moments(const Call& call, const Operand& sums, const Operand& squares, const Queue& queue);

}  // namespace gyrus::cuda
