#include "kernels/cuda/launcher.cuh"
#include "kernels/cuda/precision.h"
#include "kernels/optimiser_ops.h"

// The kernels of dynamic loss scaling. Only fp16 needs them, so the CPU has none.
namespace gyrus::cuda {
namespace {

using op::LossScale;

template <class T>
void find_overflow(const Call& call, const Queue& queue) {
  const portable::View<T> gradients(call.inputs[0]);
  auto* const state = call.outputs[0].as<op::StepState>();
  Launcher<T>(call, false, queue).map(portable::Packs{gradients.shape}, [=] GYRUS_BODY(auto at) {
    const auto values = gradients(at);
    for (const float value : values.lane) {
      if (!(fabsf(value) < INFINITY)) state->loss_scale.overflowed = 1;  // every thread that writes, writes 1
    }
  });
}

void find_any_overflow(const Call& call, const Queue& queue) {
  call.precision() == DType::kF16 ? find_overflow<Float16>(call, queue) : find_overflow<float>(call, queue);
}

GYRUS_HD void adjust(LossScale& scale) {
  scale.gradient_exponent = scale.exponent();
  scale.skips_this_step = scale.overflowed;
  scale.overflowed = 0;
  if (scale.skips_this_step != 0) {
    ++scale.skipped_steps;
    scale.steady_steps = 0;
    if (scale.exponent() > LossScale::kLeastExponent) --scale.doublings;
  } else if (++scale.steady_steps >= LossScale::kStepsToDouble) {
    scale.steady_steps = 0;
    if (scale.exponent() < LossScale::kMostExponent) ++scale.doublings;
  }
}

void adjust_scale(const Call& call, const Queue& queue) {
  auto* const state = call.outputs[0].as<op::StepState>();
  Launcher<float>(call, false, queue)
      .map(portable::Scalars{vector_shape(1)},
           [=] GYRUS_BODY(portable::Site<1>) { adjust(state->loss_scale); });
}

void restore(const Call& call, const Queue& queue) {
  const portable::View<float> source(call.inputs[0]), target(call.outputs[0]);
  const auto* const state = call.inputs[1].as<const op::StepState>();
  Launcher<float>(call, false, queue)
      .map(portable::Scalars{source.shape}, [=] GYRUS_BODY(portable::Site<1> at) {
        if (state == nullptr || state->loss_scale.skips_this_step != 0) target.set(at, source(at));
      });
}

template <class Op, void (*Run)(const Call&, const Queue&)>
bool add_scaling_kernel() {
  return Kernels::add(
      {Op::kName, "scaling",
       [](const Call& call) { return !call.has_epilogue() && call.precision() != DType::kBF16; },
       [](const Call&, Context& context) {
         return Kernel{[queue = context.main](const Call& call) { Run(call, queue); }};
       }});
}

const bool scaling_registered = add_scaling_kernel<op::FindOverflow, find_any_overflow>() &&
                                add_scaling_kernel<op::AdjustScale, adjust_scale>() &&
                                add_scaling_kernel<op::Restore, restore>();

}  // namespace
}  // namespace gyrus::cuda
