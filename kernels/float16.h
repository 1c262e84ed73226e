#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "base/host_device.h"

namespace gyrus {

// IEEE half precision: 11 bits of precision, from 6e-8 to 65504. The host's conversions are written out
// because not every compiler that we support has _Float16.
class Float16 {
 public:
  Float16() = default;

  // Rounds to the nearest value, ties to even. What is too large becomes infinite.
  GYRUS_HD explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits_) : "f"(value));
#else
    const auto sign = std::bit_cast<std::uint32_t>(value) >> 16 & kSign;
    bits_ = static_cast<std::uint16_t>(sign | magnitude_bits(std::fabs(value)));
#endif
  }

  GYRUS_HD explicit operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits_));
    return value;
#else
    const std::uint32_t rest = bits_ & ~kSign;
    float magnitude = rest < kLeastNormal ? static_cast<float>(rest) * 0x1p-24F
                                          : std::bit_cast<float>((rest << kExtraBits) + kExtraBias);
    if (rest >= kInfinity) magnitude = rest == kInfinity ? INFINITY : NAN;
    return (bits_ & kSign) != 0 ? -magnitude : magnitude;
#endif
  }

 private:
  static constexpr std::uint32_t kSign = 0x8000, kLeastNormal = 0x400, kInfinity = 0x7C00, kNan = 0x7FFF;
  // How many more bits of precision a float has, and how much larger the bias of its exponent is.
  static constexpr std::uint32_t kExtraBits = 13, kExtraBias = (127 - 15) << 23;

  static std::uint32_t magnitude_bits(float magnitude) {
    if (!(magnitude < 65520)) return std::isnan(magnitude) ? kNan : kInfinity;
    if (magnitude < 0x1p-14F) return static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
    const auto wide = std::bit_cast<std::uint32_t>(magnitude) - kExtraBias;
    return (wide + 0xFFF + (wide >> kExtraBits & 1)) >> kExtraBits;
  }

  std::uint16_t bits_;
};

}  // namespace gyrus
