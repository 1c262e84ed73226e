// Two kernels of one's own, to start from. Copy this file into kernels/cpu/ and build; then
//
//   gyrus bench compact --op conv.wgrad
//   gyrus explain compact --kernel conv.wgrad=example --kernel norm.fwd=example
//
// kernels/ops.h lists each op's operands. Every tensor is (n, h, w, c), with `pitch` floats from one pixel to
// the next.
#include <algorithm>

#include "kernels/cpu/cpu_device.h"
#include "kernels/ops.h"

namespace gyrus::cpu {
namespace {

// x, dy -> dweights (out, height, width, in)
void weight_gradient(const Call& call) {
  const auto& geometry = call.as<op::ConvWeightGradient>();
  const Operand &x = call.inputs[0], &dy = call.inputs[1], &dweights = call.outputs[0];
  const Shape &in = x.shape, &out = dy.shape, &window = dweights.shape;
#pragma omp parallel for
  for (int index = 0; index < window.pixels(); ++index) {
    const int channel = index / (window.h * window.w);
    const int down = index / window.w % window.h * geometry.dilation - geometry.padding;
    const int across = index % window.w * geometry.dilation - geometry.padding;
    float* const sums = dweights.as<float>() + std::int64_t{index} * in.c;
    std::fill_n(sums, in.c, 0.0F);  // an output holds anything at first
    for (std::int64_t line = 0; line < std::int64_t{out.n} * out.h; ++line) {
      const std::int64_t row = line % out.h * geometry.stride + down;
      if (row < 0 || row >= in.h) continue;
      for (int i = 0; i < out.w; ++i) {
        const int column = i * geometry.stride + across;
        if (column < 0 || column >= in.w) continue;
        const float* const values = x.as<float>() + ((line / out.h * in.h + row) * in.w + column) * x.pitch;
        const float factor = dy.as<float>()[(line * out.w + i) * dy.pitch + channel];
#pragma omp simd
        for (int c = 0; c < in.c; ++c) sums[c] += factor * values[c];
      }
    }
  }
}

// x, moments, gamma, beta -> y. y may lie where x does. The workspace holds a slope for each channel.
void normalise(const Call& call) {
  using Op = op::Norm;
  const Operand &x = call.inputs[Op::kX], &moments = call.inputs[Op::kMoments], &y = call.outputs[0];
  const float* const mean = moments.as<float>() + op::kMean * moments.pitch;
  const float* const inverse_deviation = moments.as<float>() + op::kInverseDeviation * moments.pitch;
  const float* const beta = call.inputs[Op::kBeta].as<float>();
  auto* const slope = static_cast<float*>(call.workspace);
  for (int c = 0; c < x.shape.c; ++c)
    slope[c] = call.inputs[Op::kGamma].as<float>()[c] * inverse_deviation[c];
  const bool relu = call.fused.has_activation();
#pragma omp parallel for
  for (std::int64_t pixel = 0; pixel < x.shape.pixels(); ++pixel) {
    const float* const from = x.as<float>() + pixel * x.pitch;
    float* const to = y.as<float>() + pixel * y.pitch;
#pragma omp simd
    for (int c = 0; c < x.shape.c; ++c) {
      const float value = (from[c] - mean[c]) * slope[c] + beta[c];
      to[c] = relu && value < 0 ? 0 : value;
    }
  }
}

// Below that of the built-in kernels, so that these run only when they are asked for.
constexpr int kPriority = -1;

// Each says which calls it accepts, and how to make itself ready for one.
const bool registered =
    Kernels::add({op::ConvWeightGradient::kName, "example",
                  [](const Call& call) { return !call.has_epilogue() && call.outputs[0].is_dense(); },
                  [](const Call&, Context&) { return Kernel{weight_gradient}; }, kPriority}) &&
    Kernels::add(
        {op::Norm::kName, "example", [](const Call& call) { return !call.fused.bias && !call.fused.addend; },
         [](const Call& call, Context&) { return Kernel{normalise, call.inputs[0].shape.c * sizeof(float)}; },
         kPriority});

}  // namespace
}  // namespace gyrus::cpu
