#pragma once

#include <optional>

#include "kernels/call.h"

// Ops computed from their definitions in double precision, with no code of any kernel. They take calls whose
// operands are dense, apart from each other, in the host's memory, and in fp32 where a device has 16 bits.
namespace gyrus {

struct ReferenceResult {
  // The typical size of a per-channel sum of these terms: the root of the sum of their squares. Terms may
  // happen to cancel, so the error of such a sum is measured against at least this.
  float size_of_sums = 0;
};

// Writes the outputs, with all that fusion has attached; nothing if the op has no reference. Where rounding
// could decide a ReLU either way, the gradient that arrives there is first set to zero.
std::optional<ReferenceResult> run_reference(const Call& call, DType precision = DType::kF32);

// The three directions of convolutions and linear layers, without attachments. False for another op.
bool run_product_reference(const Call& call);

}  // namespace gyrus
