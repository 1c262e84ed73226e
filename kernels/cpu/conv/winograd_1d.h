#pragma once

#include <array>

#include "base/host_device.h"

// Winograd's F(4, 3) along one axis. With d six inputs in a line and g three taps, the four outputs are
//
//   y = A' [(G g) * (B' d)],    where * multiplies element by element.
//
// That takes 6 multiplications in place of 12. The six elements are called "points", since the matrices come
// from evaluating polynomials at six points. Each function below works on a vector of channels at once.
//
// In bf16, G g and B' d are rounded, and A' magnifies that error. It does so least, about twice, for the
// points 0, a, -a, b, -b and infinity with a = 2/3 and b = 3/2. Along two axes it would be four times: too
// much.
namespace gyrus::cpu::winograd_1d {

inline constexpr int kOutputs = 4, kPoints = 6, kTaps = 3;

inline constexpr float kA = 2.0F / 3, kB = 1.5F, kA2 = kA * kA, kB2 = kB * kB;
inline constexpr float kScaleA = 1 / (2 * kA2 * (kA2 - kB2)), kScaleB = 1 / (2 * kB2 * (kB2 - kA2));

// B' d
template <class Vector>
GYRUS_HD std::array<Vector, kPoints> transform_input(const std::array<Vector, kPoints>& d) {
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
template <class Vector>
GYRUS_HD std::array<Vector, kPoints> transform_filter(const std::array<Vector, kTaps>& g) {
  const Vector even_a = (g[0] + g[2] * kA2) * kScaleA, odd_a = g[1] * (kA * kScaleA);
  const Vector even_b = (g[0] + g[2] * kB2) * kScaleB, odd_b = g[1] * (kB * kScaleB);
  return {g[0], even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, g[2]};
}

// A' m
template <class Vector>
GYRUS_HD std::array<Vector, kOutputs> transform_output(const std::array<Vector, kPoints>& m) {
  const Vector even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
  return {m[0] + even_a + even_b, odd_a * kA + odd_b * kB, even_a * kA2 + even_b * kB2,
          m[5] + odd_a * (kA * kA2) + odd_b * (kB * kB2)};
}

// The gradient of a linear map is its transpose, so dg = G' [(A dy) * (B' d)]. This is A dy.
template <class Vector>
GYRUS_HD std::array<Vector, kPoints> transform_output_gradient(const std::array<Vector, kOutputs>& dy) {
  const Vector even_a = dy[0] + dy[2] * kA2, odd_a = dy[1] + dy[3] * kA2;
  const Vector even_b = dy[0] + dy[2] * kB2, odd_b = dy[1] + dy[3] * kB2;
  return {dy[0], even_a + odd_a * kA, even_a - odd_a * kA, even_b + odd_b * kB, even_b - odd_b * kB, dy[3]};
}

// G' m
template <class Vector>
GYRUS_HD std::array<Vector, kTaps> transform_filter_gradient(const std::array<Vector, kPoints>& m) {
  const Vector even_a = (m[1] + m[2]) * kScaleA, odd_a = (m[1] - m[2]) * kScaleA;
  const Vector even_b = (m[3] + m[4]) * kScaleB, odd_b = (m[3] - m[4]) * kScaleB;
  return {m[0] + even_a + even_b, odd_a * kA + odd_b * kB, m[5] + even_a * kA2 + even_b * kB2};
}

}  // namespace gyrus::cpu::winograd_1d
