#pragma once

#include <immintrin.h>

#include "kernels/bfloat16.h"

// Marks a function that may run only where cpu::has_bf16_instructions().
#define GYRUS_AVX512_BF16 gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx512bf16,fma,prfchw")

// Vectors of bf16 to and from floats, which compilers do badly by themselves. The arrays end up as registers.
namespace gyrus::portable {

// The first `count` of 16 values. The other lanes become zero, and their memory is not touched.
[[GYRUS_AVX512_BF16]] inline void widen(const BFloat16* source, int count, float (&lanes)[16]) {
  const __m256i halves = _mm256_maskz_loadu_epi16((1U << count) - 1, source);
  _mm512_storeu_si512(lanes,
                      _mm512_maskz_slli_epi32(0xFFFF, _mm512_maskz_cvtepu16_epi32(0xFFFF, halves), 16));
}
[[GYRUS_AVX512_BF16]] inline void widen(const BFloat16* source, int count, float (&lanes)[8]) {
  const __m128i halves = _mm_maskz_loadu_epi16((1U << count) - 1, source);
  _mm256_storeu_epi32(lanes, _mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}
[[GYRUS_AVX512_BF16]] inline void widen(const BFloat16* source, int, float (&lanes)[4]) {
  _mm_storeu_epi32(lanes, _mm_unpacklo_epi16(_mm_setzero_si128(), _mm_loadu_si64(source)));
}

// Rounds the first `count` lanes to the nearest bf16.
[[GYRUS_AVX512_BF16]] inline void narrow(const float (&lanes)[16], int count, BFloat16* target) {
  const auto halves = reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(_mm512_loadu_ps(lanes)));
  _mm256_mask_storeu_epi16(target, (1U << count) - 1, halves);
}
[[GYRUS_AVX512_BF16]] inline void narrow(const float (&lanes)[8], int count, BFloat16* target) {
  const auto halves = reinterpret_cast<__m128i>(_mm256_cvtneps_pbh(_mm256_loadu_ps(lanes)));
  _mm_mask_storeu_epi16(target, (1U << count) - 1, halves);
}
[[GYRUS_AVX512_BF16]] inline void narrow(const float (&lanes)[4], int, BFloat16* target) {
  _mm_storeu_si64(target, reinterpret_cast<__m128i>(_mm_cvtneps_pbh(_mm_loadu_ps(lanes))));
}

}  // namespace gyrus::portable
