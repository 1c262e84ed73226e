#pragma once

#include <bit>
#include <cstdint>

#include "base/host_device.h"

namespace gyrus::cuda {

// Division by a number that the host knows, as a multiplication and a shift. A GPU has no instruction that
// divides integers, and takes about twenty for each `/`. Exact for dividends from 0 to 2^31 - 1.
class Divisor {
 public:
  explicit Divisor(int divisor)
      : value_(divisor),
        shift_(31 + std::bit_width(static_cast<unsigned>(divisor - 1))),
        multiplier_(static_cast<std::uint32_t>(((std::uint64_t{1} << shift_) - 1) / divisor + 1)) {}

  GYRUS_HD int value() const { return value_; }
  friend GYRUS_HD int operator/(int dividend, const Divisor& by) {
    return static_cast<int>(std::uint64_t{by.multiplier_} * static_cast<std::uint32_t>(dividend) >>
                            by.shift_);
  }
  friend GYRUS_HD int operator%(int dividend, const Divisor& by) {
    return dividend - dividend / by * by.value_;
  }

 private:
  int value_, shift_;
  std::uint32_t multiplier_;  // 2^shift / divisor, rounded up
};

}  // namespace gyrus::cuda
