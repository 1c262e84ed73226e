// Linear layers with a few outputs, such as a network's last. Their rows are too short for cuBLAS's fast
// kernels, and there is so little arithmetic that plain loops keep up with memory.

#include <bit>

#include "kernels/cuda/conv/own_shapes.h"
#include "kernels/cuda/norm/sinks.cuh"

namespace gyrus::cuda {
namespace {

// A vector of x, or of relu(norm(x)) if that is attached. It is rounded as a stored one would be.
template <class T>
struct Activations {
  View<T> x;
  NormParameters norm;

  explicit Activations(const Call& call) : x(call.inputs[0]), norm(NormParameters::of_input(call)) {}

  __device__ Floats operator()(int pixel, int channel) const {
    const Floats values = widen<T>(fetch(x, pixel, channel));
    return norm.gamma ? widen<T>(round_to<T>(relu(norm.affine(channel)(values)))) : values;
  }
};

// `lanes` neighbouring threads share out a pixel's channels, and then add up their sums.
template <class T>
static __global__ void __launch_bounds__(kTileThreads)
    narrow_linear_kernel(Activations<T> activations, View<T> weights, View<T> y, int lanes) {
  wait_for_earlier_kernel();
  const View<T>& x = activations.x;
  const int thread = static_cast<int>(threadIdx.x), lane = thread % lanes;
  const int pixel = static_cast<int>(blockIdx.x) * (kTileThreads / lanes) + thread / lanes;
  const bool is_inside = pixel < x.shape.pixels();
  float sums[kMostNarrowOutputs] = {};
#pragma unroll 2
  for (int channel = lane * kVectorWidth; channel < x.shape.c; channel += lanes * kVectorWidth) {
    const Floats input = activations(is_inside ? pixel : -1, channel);
#pragma unroll
    for (int k = 0; k < kMostNarrowOutputs; ++k) {
      if (k >= y.shape.c) break;
      const Floats products = input * widen<T>(fetch(weights, k, channel));
      for (const float product : products.lane) sums[k] += product;
    }
  }
#pragma unroll
  for (int k = 0; k < kMostNarrowOutputs; ++k) {
    if (k >= y.shape.c) break;
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      sums[k] += __shfl_down_sync(kAllLanes, sums[k], distance);
    if (is_inside && lane == 0) y.set_scalar(pixel, k, sums[k]);
  }
}

template <class T>
void run_narrow(const op::Linear&, const Call& call, Launcher<T>& launcher, const Queue& queue) {
  if (launcher.measuring()) return;
  const View<T> x(call.inputs[0]), weights(call.inputs[1]), y(call.outputs[0]);
  // About two vectors for each thread.
  const int lanes = std::clamp<int>(std::bit_floor<unsigned>(x.shape.c / 2 / kVectorWidth), 1, kWarp);
  launch(narrow_linear_kernel<T>, dim3(divide_up(x.shape.pixels(), kTileThreads / lanes)),
         {.threads = kTileThreads, .starts_early = true}, queue, Activations<T>(call), weights, y, lanes);
}

template <class T>
void run_narrow(const op::LinearDataGradient&, const Call& call, Launcher<T>& launcher, const Queue&) {
  const View<T> dy(call.inputs[0]), weights(call.inputs[1]);
  const portable::Result<T> dx(call);
  launcher.map(WholeVectors{dx.output.shape}, [=] GYRUS_BODY(portable::Site<kVectorWidth> at) {
    Floats total = 0;
#pragma unroll
    for (int k = 0; k < kMostNarrowOutputs; ++k) {
      if (k < dy.shape.c) total += weights(at, k) * dy.scalar(at.pixel, k);
    }
    dx.set(at, total);
  });
}

template <class T>
void run_narrow(const op::LinearWeightGradient&, const Call& call, Launcher<T>& launcher, const Queue&) {
  const Activations<T> activations(call);
  const View<T> dy(call.inputs[1]), dweights(call.outputs[0]);
  launcher.sum(
      WholeVectors{activations.x.shape}, portable::kTerms<kMostNarrowOutputs>,
      [=] GYRUS_BODY(portable::Site<kVectorWidth> at, Floats * sums) {
        const Floats input = activations(at.pixel, at.channel);
#pragma unroll
        for (int k = 0; k < kMostNarrowOutputs; ++k)
          sums[k] += input * dy.scalar(at.pixel, k < dy.shape.c ? k : 0);
      },
      [=] GYRUS_BODY(int channel, const float* totals) {
#pragma unroll
        for (int k = 0; k < kMostNarrowOutputs; ++k) {
          if (k < dy.shape.c) dweights.set_scalar(k, channel, totals[k]);
        }
      });
}

template <class Op>
bool add_narrow() {
  static constexpr bool kIsForWeights = std::is_same_v<Op, op::LinearWeightGradient>;
  const auto prepare = [](const Call& call, Context& context) {
    constexpr Stream kStream = kIsForWeights ? Stream::kSide : Stream::kMain;
    const auto run = [queue = context.queue(kStream)](const Call& bound, bool measuring) {
      return with_narrow_type(bound.precision(), [&]<class T>() {
        Launcher<T> launcher(bound, measuring, queue);
        run_narrow<T>(Op(), bound, launcher, queue);
        return launcher.workspace_bytes();
      });
    };
    return Kernel{[run](const Call& bound) { run(bound, false); }, run(call, true), {}, kStream};
  };
  return Kernels::add({.op = Op::kName,
                       .name = "narrow",
                       .accepts = is_narrow_linear,
                       .prepare = prepare,
                       .priority = 2,
                       .normalises = true,
                       .is_3d = true});
}

const bool narrow_registered = add_narrow<op::Linear>() && add_narrow<op::LinearDataGradient>() &&
                               add_narrow<op::LinearWeightGradient>();

}  // namespace
}  // namespace gyrus::cuda
