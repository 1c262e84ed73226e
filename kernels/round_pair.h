#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/bfloat16.h"
#include "kernels/float16.h"

namespace gyrus {

// Rounds two floats to neighbouring 16-bit values, as they lie in memory. A GPU rounds a pair faster than it
// does one value.
template <class T>
GYRUS_HD std::uint32_t round_pair(float low, float high) {
  std::uint32_t word = 0;
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, BFloat16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
#else
  const T pair[] = {T(low), T(high)};
  memcpy(&word, pair, sizeof word);
#endif
  return word;
}

}  // namespace gyrus
