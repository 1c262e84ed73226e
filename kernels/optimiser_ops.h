#pragma once

#include <cstdint>
#include <string_view>

#include "base/host_device.h"

// The optimiser's ops, described as in kernels/ops.h.
namespace gyrus::op {

// Gradients are too small for fp16, so losses multiply them by a power of two, and Adam divides by it again.
// In the other precisions all of this stays zero.
struct LossScale {
  static constexpr int kFirstExponent = 14, kLeastExponent = -8, kMostExponent = 24;
  static constexpr int kStepsToDouble = 500;

  // These last from step to step.
  std::int32_t doublings = 0;      // since the start, less the halvings
  std::int32_t steady_steps = 0;   // since the scale last changed
  std::int32_t skipped_steps = 0;  // in all; they count for the schedule, but not for Adam

  // These pass from one kernel to another within a step.
  std::int32_t overflowed = 0;
  std::int32_t skips_this_step = 0;
  std::int32_t gradient_exponent = 0;  // of the scale that this step's gradients carry

  GYRUS_HD int exponent() const { return kFirstExponent + doublings; }
};

// The optimiser's step count, learning rate and latest losses. They live in device memory, so that a step
// needs nothing from the host.
struct StepState {
  static constexpr int kHistory = 1024;

  std::int32_t step = 0;  // steps finished
  std::int32_t warmup_steps = 0;
  std::int32_t decay_end = 0;  // the step at which the cosine reaches zero; 0 keeps the rate constant
  float peak_rate = 0;
  float rate = 0;                                     // of the latest step, as are the corrections
  float first_correction = 0, second_correction = 0;  // Adam's 1 - beta^t
  float losses[kHistory] = {};                        // at step % kHistory
  LossScale loss_scale;
};

struct AdamSettings {
  float beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-7F;
};

// loss -> StepState, updated in place: notes the loss, sets this step's rate and counts the step
struct Advance : AdamSettings {
  static constexpr std::string_view kName = "adam.advance";
};
// StepState, gradients -> weights, first moments, second moments (all in place), [16-bit copy of the weights]
struct Adam : AdamSettings {
  static constexpr std::string_view kName = "adam.update";
};

// ---- Loss scaling, which only a back end with fp16 needs ----

// gradients -> StepState, updated in place: notes whether any of them is not finite
struct FindOverflow {
  static constexpr std::string_view kName = "loss_scale.check";
};
// StepState -> itself, updated in place: skips this step and halves the scale after an overflow, and doubles
// the scale after kStepsToDouble steps without one
struct AdjustScale {
  static constexpr std::string_view kName = "loss_scale.adjust";
};
// x, [StepState] -> a copy of x, in fp32. Given the state, it writes only in a step that is skipped.
struct Restore {
  static constexpr std::string_view kName = "loss_scale.restore";
};

}  // namespace gyrus::op
