#pragma once

#include "kernels/call.h"

// bf16 for an op that has only fp32 kernels: a user's own op, or any op on a CPU without bf16 instructions.
// The operands are copied to fp32 in the workspace, that kernel runs, and its results are rounded.
namespace gyrus::cpu {

// The call that the fp32 kernel gets.
Call widened(const Call& call);

// `fp32_kernel` was prepared for widened(call).
Kernel with_rounding(const Call& call, const Kernel& fp32_kernel);

}  // namespace gyrus::cpu
