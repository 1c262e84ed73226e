// Linear layers with a few outputs, such as a network's last. Their rows are too short for cuBLAS's fast
// kernels, and there is so little arithmetic that plain loops keep up with memory.

#include <bit>

#include "kernels/cuda/sinks.cuh"

namespace gyrus::cuda {
namespace {

constexpr int kMostOutputs = 5;

// `lanes` neighbouring threads share out a pixel's channels, and then add up their sums.
template <class T>
static __global__ void __launch_bounds__(kTileThreads)
    narrow_linear_kernel(View<T> x, View<T> weights, View<T> y, int lanes) {
  wait_for_earlier_kernel();
  const int thread = static_cast<int>(threadIdx.x), lane = thread % lanes;
  const int pixel = static_cast<int>(blockIdx.x) * (kTileThreads / lanes) + thread / lanes;
  const bool is_inside = pixel < x.shape.pixels();
  float sums[kMostOutputs] = {};
#pragma unroll 2
  for (int channel = lane * kVectorWidth; channel < x.shape.c; channel += lanes * kVectorWidth) {
    const Floats input = widen<T>(fetch(x, is_inside ? pixel : -1, channel));
#pragma unroll
    for (int k = 0; k < kMostOutputs; ++k) {
      if (k >= y.shape.c) break;
      const Floats products = input * widen<T>(fetch(weights, k, channel));
      for (const float product : products.lane) sums[k] += product;
    }
  }
#pragma unroll
  for (int k = 0; k < kMostOutputs; ++k) {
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
         {.threads = kTileThreads, .starts_early = true}, queue, x, weights, y, lanes);
}

template <class T>
void run_narrow(const op::LinearDataGradient&, const Call& call, Launcher<T>& launcher, const Queue&) {
  const View<T> dy(call.inputs[0]), weights(call.inputs[1]);
  const portable::Result<T> dx(call);
  launcher.map(WholeVectors{dx.output.shape}, [=] GYRUS_BODY(portable::Site<kVectorWidth> at) {
    Floats total = 0;
#pragma unroll
    for (int k = 0; k < kMostOutputs; ++k) {
      if (k < dy.shape.c) total += weights(at, k) * dy.scalar(at.pixel, k);
    }
    dx.set(at, total);
  });
}

template <class T>
void run_narrow(const op::LinearWeightGradient&, const Call& call, Launcher<T>& launcher, const Queue&) {
  const View<T> x(call.inputs[0]), dy(call.inputs[1]), dweights(call.outputs[0]);
  launcher.sum(
      WholeVectors{x.shape}, portable::kTerms<kMostOutputs>,
      [=] GYRUS_BODY(portable::Site<kVectorWidth> at, Floats * sums) {
        const Floats input = x(at);
#pragma unroll
        for (int k = 0; k < kMostOutputs; ++k) sums[k] += input * dy.scalar(at.pixel, k < dy.shape.c ? k : 0);
      },
      [=] GYRUS_BODY(int channel, const float* totals) {
#pragma unroll
        for (int k = 0; k < kMostOutputs; ++k) {
          if (k < dy.shape.c) dweights.set_scalar(k, channel, totals[k]);
        }
      });
}

template <class Op>
bool add_narrow() {
  static constexpr bool kIsForWeights = std::is_same_v<Op, op::LinearWeightGradient>;
  const auto accepts = [](const Call& call) {
    const Operand& weights = kIsForWeights ? call.outputs[0] : call.inputs[1];
    const Operand& wide = std::is_same_v<Op, op::LinearDataGradient> ? call.outputs[0] : call.inputs[0];
    return size_of(call.precision()) == 2 && weights.shape.n <= kMostOutputs && fills_vectors(weights) &&
           fills_vectors(wide) && !call.bias && !call.relu &&
           (!call.addend || (std::is_same_v<Op, op::LinearDataGradient> && fills_vectors(call.addend)));
  };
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
  return Kernels::add({Op::kName, "narrow", accepts, prepare, 1});
}

const bool narrow_registered =
    add_narrow<op::Linear>() && add_narrow<op::LinearDataGradient>() && add_narrow<op::LinearWeightGradient>();

}  // namespace
}  // namespace gyrus::cuda
