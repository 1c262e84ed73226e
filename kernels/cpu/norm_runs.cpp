// norm.fwd on volumes. A U-Net's largest tensors have one vector of channels, and the portable kernel would
// spend most of its time on loading those channels' moments again at every voxel.
#include "kernels/cpu/conv/input_norm.h"
#include "kernels/cpu/pixel_runs.h"
#include "kernels/cpu/precision.h"

namespace gyrus::cpu {
namespace {

template <class T>
void normalise(const Call& call) {
  using Op = op::Norm;
  const InputNorm norm({.input_moments = call.inputs[Op::kMoments],
                        .input_gamma = call.inputs[Op::kGamma],
                        .input_beta = call.inputs[Op::kBeta],
                        .input_activation = call.fused.activation});
  const portable::View<T> x(call.inputs[Op::kX]), y(call.outputs[0]);
  for_each_pixel_run<T>(x.shape, [=] GYRUS_BODY(auto width, PixelRun run) {
    const auto map = norm.of_sample<width, T>(run.sample, run.channel, run.count);
    const T* source = x.address(run.first, run.channel);
    T* target = y.address(run.first, run.channel);
    const std::int64_t source_pitch = x.pitch, target_pitch = y.pitch;
    for (int pixel = run.first; pixel < run.end; ++pixel, source += source_pitch, target += target_pitch)
      store_first(target, map(load_first<width>(source, run.count)), run.count);
  });
}

bool accepts(const Call& call) {
  return call.outputs[0].shape.d > 1 && !call.fused.bias && !call.fused.addend;
}

Kernel prepare(const Call& call, Context&) {
  return with_type_of(call, []<class T>() { return Kernel{normalise<T>}; });
}

const bool registered = Kernels::add({.op = op::Norm::kName,
                                      .name = "runs",
                                      .accepts = accepts,
                                      .prepare = prepare,
                                      .priority = 1,
                                      .precisions = fp32_and_bf16(),
                                      .instance_norm = true,
                                      .leaky_relu = true});

}  // namespace
}  // namespace gyrus::cpu
