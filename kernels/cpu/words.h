#pragma once

#include "kernels/cpu/vector_access.h"

// Our matrix products work on "words" of 32 bits. A word is one float, or two bf16 values that are neighbours
// along the axis that is summed over: the bf16 instruction multiplies two such pairs and adds both products.
// Either way a word is stored and moved as a float, which leaves its bits alone.
namespace gyrus::cpu {

template <class T>
inline constexpr int kPerWord = 4 / sizeof(T);

template <class T>
GYRUS_HD int words_of(int values) {
  return divide_up(values, kPerWord<T>);
}

// sum += words * the one word at `scalar`
template <int W>
GYRUS_HD void multiply_add(float, Pack<W>& sum, const Pack<W>& words, const float* scalar) {
  sum += words * *scalar;
}

// The first `count` values as they lie in memory, and then zeros.
template <int W>
GYRUS_HD Pack<W> load_words(const float* source, int count) {
  return load_first<W>(source, count);
}
template <int W>
GYRUS_HD void store_words(float* target, const Pack<W>& words, int count) {
  store_first(target, words, count);
}

// Stores the first `count` values, and returns them as they are stored.
template <int W>
GYRUS_HD Pack<W> store_rounded(float* target, const Pack<W>& values, int count) {
  store_first(target, values, count);
  return values;
}

#ifdef __x86_64__

[[GYRUS_AVX512_BF16]] inline void add_pair_products(Pack<16>& sum, const Pack<16>& a, const __m512& b) {
  sum.lane = _mm512_dpbf16_ps(sum.lane, reinterpret_cast<__m512bh>(a.lane), reinterpret_cast<__m512bh>(b));
}

// vdpbf16ps: each lane adds two products in fp32, so it does the work of two FMAs.
[[GYRUS_AVX512_BF16]] inline void multiply_add(BFloat16, Pack<16>& sum, const Pack<16>& words,
                                               const float* scalar) {
  add_pair_products(sum, words, _mm512_set1_ps(*scalar));
}

// For 8 outputs, which would fill half a vector. Even lanes meet the word at `scalars`, and odd lanes the
// next.
struct TwoWords {};
[[GYRUS_AVX512_BF16]] inline void multiply_add(TwoWords, Pack<16>& sum, const Pack<16>& words,
                                               const float* scalars) {
  double both = 0;
  __builtin_memcpy(&both, scalars, sizeof both);
  add_pair_products(sum, words, _mm512_castpd_ps(_mm512_set1_pd(both)));
}

inline __mmask32 first_of_32(int count) { return static_cast<__mmask32>((std::uint64_t{1} << count) - 1); }

template <int W>
[[GYRUS_AVX512_BF16]] inline Pack<W> load_words(const BFloat16* source, int count) {
  Pack<W> words;
  words.lane = _mm512_castsi512_ps(_mm512_maskz_loadu_epi16(first_of_32(count), source));
  return words;
}
template <int W>
[[GYRUS_AVX512_BF16]] inline void store_words(BFloat16* target, const Pack<W>& words, int count) {
  _mm512_mask_storeu_epi16(target, first_of_32(count), _mm512_castps_si512(words.lane));
}

[[GYRUS_AVX512_BF16]] inline Pack<16> store_rounded(BFloat16* target, const Pack<16>& values, int count) {
  const auto halves = reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(values.lane));
  _mm256_mask_storeu_epi16(target, first_of_32(count), halves);
  Pack<16> stored;
  stored.lane =
      _mm512_castsi512_ps(_mm512_maskz_slli_epi32(0xFFFF, _mm512_maskz_cvtepu16_epi32(0xFFFF, halves), 16));
  return stored;
}

// One half of each word as a float: the even channels of 32, or the odd ones. pair_up() joins them again.
template <bool kOdd>
GYRUS_HD Pack<16> half_of(const Pack<16>& words) {
  const auto bits = reinterpret_cast<portable::Lanes<16, std::uint32_t>::Type>(words.lane);
  Pack<16> values;
  values.lane = reinterpret_cast<portable::Lanes<16>::Type>(kOdd ? bits & 0xFFFF0000 : bits << 16);
  return values;
}

// The lanes of 32 that line up with half_of().
template <bool kOdd>
GYRUS_HD Pack<16> every_other(const Pack<16>& low, const Pack<16>& high) {
  Pack<16> picked;
  picked.lane = kOdd ? __builtin_shufflevector(low.lane, high.lane, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23,
                                               25, 27, 29, 31)
                     : __builtin_shufflevector(low.lane, high.lane, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22,
                                               24, 26, 28, 30);
  return picked;
}

// relu() in one instruction, which the compiler does not find. NaN stays NaN.
[[GYRUS_AVX512_BF16]] inline Pack<16> max_with_zero(const Pack<16>& values) {
  Pack<16> result;
  result.lane = _mm512_maskz_max_ps(0xFFFF, _mm512_setzero_ps(), values.lane);
  return result;
}

// The words (a0 a1), (a2 a3) ... (b14 b15).
[[GYRUS_AVX512_BF16]] inline Pack<16> pair_neighbours(const Pack<16>& a, const Pack<16>& b) {
  Pack<16> words;
  words.lane = reinterpret_cast<__m512>(_mm512_cvtne2ps_pbh(b.lane, a.lane));
  return words;
}

// Word i of the result is (value i, value 16 + i) of `words`.
[[GYRUS_AVX512_BF16]] inline Pack<16> interleave_halves(const Pack<16>& words) {
  const __m512i order = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,  //
                                         23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  Pack<16> result;
  result.lane = _mm512_castsi512_ps(_mm512_permutexvar_epi16(order, _mm512_castps_si512(words.lane)));
  return result;
}

// The words (a0 b0), (a1 b1) ... (a15 b15).
GYRUS_HD Pack<16> pair_up(const Pack<16>& a, const Pack<16>& b) {
  return interleave_halves(pair_neighbours(a, b));
}

// The same for values in memory, of which the first `a_count` and `b_count` are read.
[[GYRUS_AVX512_BF16]] inline Pack<16> pair_up(const BFloat16* a, int a_count, const BFloat16* b,
                                              int b_count) {
  const __m512i low = _mm512_castsi256_si512(_mm256_maskz_loadu_epi16(first_of_32(a_count), a));
  const __m256i high = _mm256_maskz_loadu_epi16(first_of_32(b_count), b);
  Pack<16> both;
  both.lane = _mm512_castsi512_ps(_mm512_maskz_inserti64x4(0xFF, low, high, 1));
  return interleave_halves(both);
}

#endif

}  // namespace gyrus::cpu
