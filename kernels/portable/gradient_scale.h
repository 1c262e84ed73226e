#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/call.h"
#include "kernels/optimiser_ops.h"

namespace gyrus::portable {

// 2^exponent, for exponents from -126 to 127. Unlike ldexpf it is no library call, so a CPU's loops stay
// vectorised.
GYRUS_HD float power_of_two(int exponent) {
  const auto bits = static_cast<std::uint32_t>(127 + exponent) << 23;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Multiplies a loss's gradient by fp16's loss scale (see op::LossScale), before it is rounded. Without an
// op::StepState it changes nothing.
class GradientScale {
 public:
  explicit GradientScale(const Operand& step_state) : state_(step_state.as<const op::StepState>()) {}

  GYRUS_HD float operator()(float gradient) const {
    return state_ == nullptr ? gradient : gradient * power_of_two(state_->loss_scale.exponent());
  }

 private:
  const op::StepState* state_;
};

}  // namespace gyrus::portable
