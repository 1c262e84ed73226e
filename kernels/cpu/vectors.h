#pragma once

#include <type_traits>

#ifdef __x86_64__
#include "kernels/portable/bf16_lanes.h"
#endif

namespace gyrus::cpu {

template <int W>
using Width = std::integral_constant<int, W>;

// The floats in one vector: 16, 8 or 4. It follows oneDNN's choice, so that ONEDNN_MAX_CPU_ISA limits all
// kernels alike.
int vector_width();
bool has_bf16_instructions();  // AVX512_BF16
bool has_matrix_tiles();       // AMX

// Calls work(Width<W>), compiled for the widest vectors that this processor has: those of W floats.
#ifdef __x86_64__
template <class Work>
[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,fma"), gnu::flatten]] void with_avx512(Work work) {
  work(Width<16>());
}
template <class Work>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(Work work) {
  work(Width<8>());
}
// A hot loop that is wrapped in this once more gets a function of its own, and so all the registers.
template <class Work>
[[GYRUS_AVX512_BF16, gnu::flatten, gnu::noinline]] void with_bf16_vectors(Work work) {
  work(Width<16>());
}
#endif

// T is the type of the activations. Kernels are offered bf16 only where the processor has its instructions.
template <class T = float, class Work>
void with_best_vectors(const Work& work) {
#ifdef __x86_64__
  if constexpr (std::is_same_v<T, BFloat16>) {
    with_bf16_vectors(work);
  } else if (vector_width() == 16) {
    with_avx512(work);
  } else if (vector_width() == 8) {
    with_avx2(work);
  } else
#endif
  {
    work(Width<4>());
  }
}

}  // namespace gyrus::cpu
