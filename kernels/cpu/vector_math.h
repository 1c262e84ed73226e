#pragma once

#include <bit>
#include <cstdint>

#include "base/host_device.h"

// exp and log in plain arithmetic. A loop that calls expf or logf cannot be turned into vector instructions.
namespace gyrus::cpu {

// exp(-a) for a >= 0, as a power of two times a short series.
GYRUS_HD float exp_of_minus(float a) {
  constexpr float kRounder = 0x1.8p23F;  // a sum with this is a whole number, in its last bits
  const float x = a > 87 ? -87 : -a, shifted = x * 1.44269504F + kRounder, n = shifted - kRounder;
  const float r = x - n * 0.693359375F + n * 2.12194440e-4F;  // less n ln 2, in two parts
  float series = 1;
#pragma GCC unroll 7
  for (int term = 7; term > 0; --term) series = 1 + series * r * (1.0F / static_cast<float>(term));
  return series * std::bit_cast<float>((std::bit_cast<std::uint32_t>(shifted) + 127) << 23);
}

// log(1 + t) for t in [0, 1], as 2 artanh(t / (2 + t)).
GYRUS_HD float log_of_one_plus(float t) {
  const float s = t / (2 + t);
  float series = 0;
#pragma GCC unroll 7
  for (int power = 13; power > 0; power -= 2) series = series * s * s + 2.0F / static_cast<float>(power);
  return s * series;
}

// log(x) for x >= 1, as exponent * log 2 + log(mantissa).
GYRUS_HD float log_from_one_up(float x) {
  const auto bits = std::bit_cast<std::int32_t>(x);
  const float mantissa = std::bit_cast<float>((bits & 0x007FFFFF) | 0x3F800000);
  return static_cast<float>((bits >> 23) - 127) * 0.693147181F + log_of_one_plus(mantissa - 1);
}

}  // namespace gyrus::cpu
