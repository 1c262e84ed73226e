#pragma once

#include <algorithm>

#include "kernels/call.h"

namespace gyrus::cpu {

// Libraries add to what the output already holds. The memory plan nearly always puts the addend there.
inline void move_addend_to_output(const Call& call) {
  const Operand &addend = call.fused.addend, &output = call.outputs[0];
  if (!addend || addend.data == output.data) return;
  const std::size_t size = size_of(output.type);
#pragma omp parallel for schedule(static)
  for (std::int64_t pixel = 0; pixel < output.shape.pixels(); ++pixel) {
    std::copy_n(addend.as<std::byte>() + pixel * addend.pitch * size, output.shape.c * size,
                output.as<std::byte>() + pixel * output.pitch * size);
  }
}

}  // namespace gyrus::cpu
