#pragma once

#include "kernels/bfloat16.h"
#include "kernels/conv_call.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/vectors.h"

// Which kernels take bf16, and how a call reaches the code for its type.
namespace gyrus::cpu {

// Without the instructions no kernel takes bf16, and widened.h runs such calls.
inline DTypes fp32_and_bf16() {
  return has_bf16_instructions() ? DTypes{DType::kF32, DType::kBF16} : DTypes{DType::kF32};
}

// Registers a kernel for bf16 alone, if this processor can run it.
inline bool add_for_bf16(Kernels::Entry entry) {
  entry.precisions = {DType::kBF16};
  return !has_bf16_instructions() || Kernels::add(entry);
}

// Calls `[]<class T>() {...}` with the type of the call's activations.
template <class Visit>
auto with_type_of([[maybe_unused]] const Call& call, const Visit& visit) {
#ifdef __x86_64__
  if (call.precision() == DType::kBF16) return visit.template operator()<BFloat16>();
#endif
  return visit.template operator()<float>();
}

// Intel's matrix instructions (AMX) multiply bf16 many times faster than vectors can, and oneDNN uses them.
// Weight gradients stay with our kernels, since oneDNN's sums over pixels depend on the number of threads.
inline bool is_left_to_matrix_tiles(const Call& call) {
  const Shape weights = as_convolution(call).value().weights.shape;
  return has_matrix_tiles() && call.precision() == DType::kBF16 && call.op.starts_with("conv.") &&
         call.is_dense() && std::min(weights.n, weights.c) >= 32;
}

// The kernel of a class with a constructor (call, threads), workspace_bytes() and run(call).
template <class Work>
Kernel kernel_of(const Call& call) {
  const int threads = available_threads();
  return {[threads](const Call& bound) { Work(bound, threads).run(bound); },
          Work(call, threads).workspace_bytes()};
}

}  // namespace gyrus::cpu
