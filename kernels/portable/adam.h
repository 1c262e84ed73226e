#pragma once

#include "kernels/ops.h"
#include "kernels/portable/gradient_scale.h"
#include "kernels/portable/launcher.h"

namespace gyrus::portable {

// Linear warm-up, then half a cosine down to zero.
GYRUS_HD float scheduled_rate(const op::StepState& state) {
  if (state.step < state.warmup_steps) {
    return state.peak_rate * static_cast<float>(state.step + 1) / static_cast<float>(state.warmup_steps);
  }
  if (state.decay_end <= state.warmup_steps) return state.peak_rate;
  const float progress = static_cast<float>(state.step - state.warmup_steps) /
                         static_cast<float>(state.decay_end - state.warmup_steps);
  return state.peak_rate * 0.5F * (1 + cosf(3.14159265F * fminf(progress, 1)));
}

template <class T, class Launcher>
void run(const op::Advance& settings, const Call& call, Launcher& launcher) {
  const View<float> loss(call.inputs[0]);
  auto* const state = call.outputs[0].as<op::StepState>();
  const float beta1 = settings.beta1, beta2 = settings.beta2;
  launcher.map(Scalars{loss.shape}, [=] GYRUS_BODY(Site<1>) {
    // When no scale is small enough, training must stop as it does for a loss that is not finite.
    const bool is_stuck = state->loss_scale.skips_this_step != 0 &&
                          state->loss_scale.gradient_exponent == op::LossScale::kLeastExponent;
    state->losses[state->step % op::StepState::kHistory] = is_stuck ? NAN : loss.scalar(0, 0);
    state->rate = scheduled_rate(*state);
    const auto updates = static_cast<float>(++state->step - state->loss_scale.skipped_steps);
    state->first_correction = -expm1f(updates * logf(beta1));
    state->second_correction = -expm1f(updates * logf(beta2));
  });
}

// For each weight w with gradient g, at step t:
//
//   m = beta1 m + (1 - beta1) g,    v = beta2 v + (1 - beta2) g^2
//   w -= rate * (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + epsilon)
//
// The `shadow` is the 16-bit copy of the weights that the next step multiplies by.
template <class T, class Launcher>
void run(const op::Adam& settings, const Call& call, Launcher& launcher) {
  const auto* const state = call.inputs[0].as<const op::StepState>();
  const View<T> gradients(call.inputs[1]), shadow(call.outputs[3]);
  const View<float> weights(call.outputs[0]), first(call.outputs[1]), second(call.outputs[2]);
  const op::AdamSettings adam = settings;
  launcher.map(Packs{weights.shape}, [=] GYRUS_BODY(auto at) {
    if (state->loss_scale.skips_this_step != 0) return;
    const auto g = gradients(at) * power_of_two(-state->loss_scale.gradient_exponent);
    const auto m = first(at) * adam.beta1 + g * (1 - adam.beta1);
    const auto v = second(at) * adam.beta2 + g * g * (1 - adam.beta2);
    const auto deviation = sqrt(v * (1 / state->second_correction)) + adam.epsilon;
    const auto updated = weights(at) - m * (state->rate / state->first_correction) / deviation;
    first.set(at, m);
    second.set(at, v);
    weights.set(at, updated);
    if (shadow) shadow.set(at, updated);
  });
}

}  // namespace gyrus::portable
