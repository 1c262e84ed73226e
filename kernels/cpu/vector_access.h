#pragma once

#include <array>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "kernels/cpu/vectors.h"
#include "kernels/portable/launcher.h"

#define GYRUS_UNROLL _Pragma("GCC unroll 24")

// Loads and stores for channels that do not fill their last vector.
namespace gyrus::cpu {

using portable::Pack;

#ifdef __x86_64__
[[gnu::target("avx512f")]] inline void copy_first(Width<16>, const float* source, int count, float* whole) {
  _mm512_storeu_ps(whole, _mm512_maskz_loadu_ps((1U << count) - 1, source));
}
[[gnu::target("avx512f")]] inline void paste_first(Width<16>, const float* whole, int count, float* target) {
  _mm512_mask_storeu_ps(target, (1U << count) - 1, _mm512_loadu_ps(whole));
}
#endif

template <int W>
GYRUS_HD void copy_first(Width<W>, const float* source, int count, float* whole) {
  GYRUS_LANES for (int i = 0; i < W; ++i) whole[i] = i < count ? source[i] : 0;
}
template <int W>
GYRUS_HD void paste_first(Width<W>, const float* whole, int count, float* target) {
  GYRUS_LANES for (int i = 0; i < W; ++i) {
    if (i < count) target[i] = whole[i];
  }
}

// The first `count` lanes of a vector; the others are zero, and their memory is not touched.
template <int W>
GYRUS_HD Pack<W> load_first(const float* source, int count) {
  if (count == W) return portable::load<W>(source);
  float whole[W];
  copy_first(Width<W>(), source, count, whole);
  return portable::load<W>(whole);
}
template <int W>
GYRUS_HD void store_first(float* target, const Pack<W>& values, int count) {
  if (count == W) return portable::store(target, values);
  float whole[W];
  portable::store(whole, values);
  paste_first(Width<W>(), whole, count, target);
}

#ifdef __x86_64__
template <int W>
GYRUS_HD Pack<W> load_first(const BFloat16* source, int count) {
  float lanes[W];
  portable::widen(source, count, lanes);
  return portable::load<W>(lanes);
}
template <int W>
GYRUS_HD void store_first(BFloat16* target, const Pack<W>& values, int count) {
  float lanes[W];
  portable::store(lanes, values);
  portable::narrow(lanes, count, target);
}
#endif

// visit(first channel, count) for whole vectors, whose count is a constant, and then for what is left.
template <int W, class Visit>
GYRUS_HD void for_each_vector(int channels, const Visit& visit) {
  int channel = 0;
  for (; channel + W <= channels; channel += W) visit(channel, W);
  if (channel < channels) visit(channel, channels - channel);
}

// The same without a branch, where a mask costs nothing.
template <int W>
GYRUS_HD Pack<W> load_masked(const float* source, int count) {
  if constexpr (W < 16) return load_first<W>(source, count);
  float whole[W];
  copy_first(Width<W>(), source, count, whole);
  return portable::load<W>(whole);
}

// Result::set for the first `count` lanes.
template <int W, class T>
GYRUS_HD void set_first(const portable::Result<T>& result, int pixel, int channel, Pack<W> values,
                        int count) {
  if (result.bias) values += load_first<W>(result.bias.address(0, channel), count);
  if (result.addend) values += load_first<W>(result.addend.address(pixel, channel), count);
  store_first(result.output.address(pixel, channel), activate(result.activation, values), count);
}

// One half of each of two vectors, interleaved.
template <int First, int W, int... Lane>
GYRUS_HD Pack<W> zip(const Pack<W>& a, const Pack<W>& b, std::integer_sequence<int, Lane...>) {
  Pack<W> zipped;
  zipped.lane = __builtin_shufflevector(a.lane, b.lane, (First + Lane / 2 + Lane % 2 * W)...);
  return zipped;
}

// Transposes the W x W matrix whose rows are row_at(0) to row_at(W - 1).
template <int W, class RowAt>
GYRUS_HD std::array<Pack<W>, W> transposed(const RowAt& row_at) {
  std::array<Pack<W>, W> square;
  GYRUS_UNROLL for (int i = 0; i < W; ++i) square[i] = row_at(i);
  // Each round of zipping rotates the bits of an element's index by one place, so log2(W) rounds swap its row
  // and its column.
  GYRUS_UNROLL for (int round = 1; round < W; round *= 2) {
    const std::array<Pack<W>, W> before = square;
    GYRUS_UNROLL for (int i = 0; i < W / 2; ++i) {
      square[2 * i] = zip<0>(before[i], before[i + W / 2], std::make_integer_sequence<int, W>());
      square[2 * i + 1] = zip<W / 2>(before[i], before[i + W / 2], std::make_integer_sequence<int, W>());
    }
  }
  return square;
}

// The same where row i is the first `count` floats at start_of(i).
template <int W, class StartOf>
GYRUS_HD std::array<Pack<W>, W> load_columns(const StartOf& start_of, int count) {
  return transposed<W>([&] GYRUS_BODY(int i) { return load_first<W>(start_of(i), count); });
}

}  // namespace gyrus::cpu
