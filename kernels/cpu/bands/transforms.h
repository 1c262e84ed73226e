#pragma once

#include <array>

#include "kernels/cpu/words.h"

// Winograd's F(4, 3) along one axis. With d six inputs in a line and g three taps, the four outputs are
//
//   y = A' [(G g) * (B' d)],
//
// which takes 6 multiplications for 12. G g and B' d are rounded to bf16, and A' magnifies that error. It
// does so least for the interpolation points 0, a, -a, b, -b and infinity with a = 2/3 and b = 3/2: about
// twice. Along both axes it would be four times, too much for 8 bits.
namespace gyrus::cpu::bands {

inline constexpr int kHeight = 4, kPoints = 6, kTaps = 3;
inline constexpr int kLanes = 16;

using Vector = Pack<kLanes>;
template <int N>
using Vectors = std::array<Vector, N>;

inline constexpr float kA = 2.0F / 3, kB = 1.5F, kA2 = kA * kA, kB2 = kB * kB;
inline constexpr float kScaleA = 1 / (2 * kA2 * (kA2 - kB2)), kScaleB = 1 / (2 * kB2 * (kB2 - kA2));

// B' d
GYRUS_HD Vectors<kPoints> transform_input(const Vectors<kPoints>& d) {
  const Vector even_a = d[4] - d[2] * kB2, odd_a = d[3] - d[1] * kB2;
  const Vector even_b = d[4] - d[2] * kA2, odd_b = d[3] - d[1] * kA2;
  return {d[0] + d[4] - d[2] * (kA2 + kB2),
          even_a + odd_a * kA,
          even_a - odd_a * kA,
          even_b + odd_b * kB,
          even_b - odd_b * kB,
          d[1] + d[5] - d[3] * (kA2 + kB2)};
}

// G g
GYRUS_HD Vectors<kPoints> transform_filter(const Vectors<kTaps>& g) {
  const Vector even_a = (g[0] + g[2] * kA2) * kScaleA, odd_a = g[1] * (kA * kScaleA);
  const Vector even_b = (g[0] + g[2] * kB2) * kScaleB, odd_b = g[1] * (kB * kScaleB);
  return {g[0], even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, g[2]};
}

// A' m
GYRUS_HD Vectors<kHeight> transform_output(const Vectors<kPoints>& m) {
  const Vector even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
  return {m[0] + even_a + even_b, odd_a * kA + odd_b * kB, even_a * kA2 + even_b * kB2,
          m[5] + odd_a * (kA * kA2) + odd_b * (kB * kB2)};
}

// The gradient of a linear map is its transpose, so dg = G' [(A dy) * (B' d)]. This is A dy.
GYRUS_HD Vectors<kPoints> transform_output_gradient(const Vectors<kHeight>& dy) {
  const Vector even_a = dy[0] + dy[2] * kA2, odd_a = dy[1] + dy[3] * kA2;
  const Vector even_b = dy[0] + dy[2] * kB2, odd_b = dy[1] + dy[3] * kB2;
  return {dy[0], even_a + odd_a * kA, even_a - odd_a * kA, even_b + odd_b * kB, even_b - odd_b * kB, dy[3]};
}

// G' m
GYRUS_HD Vectors<kTaps> transform_filter_gradient(const Vectors<kPoints>& m) {
  const Vector even_a = (m[1] + m[2]) * kScaleA, odd_a = (m[1] - m[2]) * kScaleA;
  const Vector even_b = (m[3] + m[4]) * kScaleB, odd_b = (m[3] - m[4]) * kScaleB;
  return {m[0] + even_a + even_b, odd_a * kA + odd_b * kB, m[5] + even_a * kA2 + even_b * kB2};
}

}  // namespace gyrus::cpu::bands
