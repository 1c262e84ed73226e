// Updates the running statistics of many layers in one launch. One layer's update takes less time than
// launching it does.

#include "kernels/cuda/launcher.cuh"
#include "kernels/fused_ops.h"
#include "kernels/portable/norm.h"

namespace gyrus::cuda {
namespace {

// Pointers alone, since a kernel's arguments are limited to 4 KB.
struct TrackedLayers {
  struct Layer {
    const float *batch_mean, *batch_variance, *bias;
    float *mean, *variance;
    int channels;
  } layers[op::NormTrackAll::kMostLayers];
};

// A block for each layer.
static __global__ void __launch_bounds__(kTileThreads)
    track_kernel(const __grid_constant__ TrackedLayers all, float momentum) {
  wait_for_earlier_kernel();
  const TrackedLayers::Layer& layer = all.layers[blockIdx.x];
  for (int c = static_cast<int>(threadIdx.x); c < layer.channels; c += kTileThreads) {
    const float batch_mean = layer.batch_mean[c] + (layer.bias != nullptr ? layer.bias[c] : 0);
    layer.mean[c] = portable::running_average(layer.mean[c], batch_mean, momentum);
    layer.variance[c] = portable::running_average(layer.variance[c], layer.batch_variance[c], momentum);
  }
}

Kernel prepare_tracking(const Call&, Context& context) {
  return {[queue = context.main](const Call& call) {
    TrackedLayers all{};
    for (std::size_t i = 0; i < call.inputs.size(); i += 2) {
      const portable::View<float> moments(call.inputs[i]);
      all.layers[i / 2] = {moments.address(op::kMean, 0),   moments.address(op::kUnbiasedVariance, 0),
                           call.inputs[i + 1].as<float>(),  call.outputs[i].as<float>(),
                           call.outputs[i + 1].as<float>(), moments.shape.c};
    }
    launch(track_kernel, dim3(call.inputs.size() / 2), {.threads = kTileThreads, .starts_early = true}, queue,
           all, call.as<op::NormTrackAll>().momentum);
  }};
}

const bool tracking_registered =
    Kernels::add({op::NormTrackAll::kName, "blocks", [](const Call& call) { return !call.has_epilogue(); },
                  prepare_tracking});

}  // namespace
}  // namespace gyrus::cuda
