#pragma once

#include "kernels/cuda/launcher.cuh"
#include "kernels/cuda/vector.cuh"
#include "kernels/portable/norm.h"

// A sink takes the values of a 16-bit tensor, a vector at a time, and does the rest of an op with them. The
// values may come from memory (stream.cuh) or straight from a convolution (mma/). A sink has:
//
//   kSums                                  whether it adds up two terms for each channel
//   prepare(channel)                       the constants of a thread's eight channels
//   fetch(pixel, channel)                  loads its other operands, so that several loads can be in flight
//   take(constants, fetched, value, pixel, channel, sums)
//   finish(channel, totals)                with kSums, uses a channel's two totals over all pixels
namespace gyrus::cuda {

using portable::View;
using Sums = Floats[2];

// Batch normalisation as x * scale + shift.
struct Affine {
  Floats scale, shift;

  __device__ Floats operator()(const Floats& x) const { return x * scale + shift; }
};

struct NormParameters {
  View<float> moments, gamma, beta;

  static NormParameters of_norm(const Call& call) {
    using Op = op::Norm;
    return {View<float>(call.inputs[Op::kMoments]), View<float>(call.inputs[Op::kGamma]),
            View<float>(call.inputs[Op::kBeta])};
  }
  static NormParameters of_input(const Call& call) {
    return {View<float>(call.fused.input_moments), View<float>(call.fused.input_gamma),
            View<float>(call.fused.input_beta)};
  }

  __device__ Floats mean(int channel) const { return per_channel(moments, channel, op::kMean); }
  __device__ Floats inverse_deviation(int channel) const {
    return per_channel(moments, channel, op::kInverseDeviation);
  }
  __device__ Affine affine(int channel) const {
    const Floats scale = per_channel(gamma, channel) * inverse_deviation(channel);
    return {scale, per_channel(beta, channel) - mean(channel) * scale};
  }
};

// Where a tensor's moments go.
struct MomentTarget {
  View<float> moments;
  float count, epsilon;

  // From the sums of the distances from `origin`, and of their squares.
  __device__ void write(int channel, float origin, const float* totals) const {
    const float mean = totals[0] / count;
    portable::set_moments(moments, channel, origin + mean, totals[1] / count - mean * mean, count, epsilon);
  }
};

// output = relu(value + bias + addend), with the sums of that and of its square.
template <class T>
struct OutputSink {
  static constexpr bool kSums = true;
  portable::Result<T> result;
  MomentTarget target;

  explicit OutputSink(const Call& call)
      : result(call),
        target{View<float>(call.fused.output_moments), static_cast<float>(result.output.shape.pixels()),
               call.fused.epsilon} {}

  __device__ Floats prepare(int channel) const { return result.bias ? per_channel(result.bias, channel) : 0; }
  __device__ Vector fetch(int pixel, int channel) const { return cuda::fetch(result.addend, pixel, channel); }
  __device__ void take(const Floats& bias, const Vector& addend, Floats value, int pixel, int channel,
                       Sums& sums) const {
    value += bias;
    if (result.addend) value += widen<T>(addend);
    if (result.activation == Activation::kRelu) value = relu(value);
    const Vector rounded = round_to<T>(value);
    vector_at(result.output.address(pixel, channel)) = rounded;
    value = widen<T>(rounded);
    sums[0] += value;
    sums[1] += value * value;
  }
  __device__ void finish(int channel, const float* totals) const { target.write(channel, 0, totals); }
};

// norm.stats: the sums of the distances from one pixel, and of their squares.
template <class T>
struct MomentSink {
  static constexpr bool kSums = true;
  View<T> x;
  int origin;
  MomentTarget target;

  __device__ Floats prepare(int channel) const { return widen<T>(cuda::fetch(x, origin, channel)); }
  __device__ int fetch(int, int) const { return 0; }
  __device__ void take(const Floats& at_origin, int, const Floats& value, int, int, Sums& sums) const {
    const Floats distance = value - at_origin;
    sums[0] += distance;
    sums[1] += distance * distance;
  }
  __device__ void finish(int channel, const float* totals) const {
    target.write(channel, x.scalar(origin, channel), totals);
  }
};

// norm.fwd: y = relu(x * scale + shift + addend).
template <class T>
struct NormSink {
  static constexpr bool kSums = false;
  NormParameters norm;
  portable::Result<T> y;

  __device__ Affine prepare(int channel) const { return norm.affine(channel); }
  __device__ Vector fetch(int pixel, int channel) const { return cuda::fetch(y.addend, pixel, channel); }
  __device__ void take(const Affine& affine, const Vector& addend, const Floats& x, int pixel, int channel,
                       Sums&) const {
    const Floats value = affine(x) + widen<T>(addend);
    put(y.output, pixel, channel, y.activation == Activation::kRelu ? relu(value) : value);
  }
};

// The first pass of norm.bwd. With g the gradient behind the ReLU, it sums g and g * (x - mean), and writes
// one of these, if either is present:
//   gated = g                       where the ReLU's output y is given
//   dx = addend + g * scale         which still lacks its corrections
template <class T>
struct GradientSumSink {
  static constexpr bool kSums = true;
  NormParameters norm;
  View<T> x, y_or_addend, gated, dx;
  View<T> conv_addend;  // added to the arriving value first
  bool regates;         // the ReLU's output is computed again from x
  portable::NormGradientTotals target;

  struct Constants {
    Affine affine;
    Floats mean;
  };
  struct Fetched {
    Vector x, y_or_addend, conv_addend;
  };

  __device__ Constants prepare(int channel) const { return {norm.affine(channel), norm.mean(channel)}; }
  __device__ Fetched fetch(int pixel, int channel) const {
    return {cuda::fetch(x, pixel, channel), cuda::fetch(y_or_addend, pixel, channel),
            cuda::fetch(conv_addend, pixel, channel)};
  }
  __device__ void take(const Constants& constants, const Fetched& fetched, Floats g, int pixel, int channel,
                       Sums& sums) const {
    const Floats input = widen<T>(fetched.x), other = widen<T>(fetched.y_or_addend);
    if (conv_addend) g += widen<T>(fetched.conv_addend);
    if (regates) g = if_greater(constants.affine(input), 0, g, 0);
    if (gated) {
      g = if_greater(other, 0, g, 0);
      put(gated, pixel, channel, g);
    }
    if (dx) put(dx, pixel, channel, other + g * constants.affine.scale);
    sums[0] += g;
    sums[1] += g * (input - constants.mean);
  }
  __device__ void finish(int channel, const float* totals) const {
    target.write(channel, totals[0], totals[1] * norm.moments.scalar(op::kInverseDeviation, channel));
  }
};

// The second pass of norm.bwd: dx = addend + g * scale - offset - slope * (x - mean) / deviation.
template <class T>
struct CorrectionSink {
  static constexpr bool kSums = false;
  NormParameters norm;
  View<float> corrections;
  View<T> x, addend, dx;
  bool regates;
  bool is_scaled;  // the arriving value is addend + g * scale already

  struct Constants {
    Affine affine, correction;
  };
  struct Fetched {
    Vector x, addend;
  };

  __device__ Constants prepare(int channel) const {
    const Floats slope = per_channel(corrections, channel, op::kSlope) * norm.inverse_deviation(channel);
    return {norm.affine(channel),
            {slope, per_channel(corrections, channel, op::kOffset) - norm.mean(channel) * slope}};
  }
  __device__ Fetched fetch(int pixel, int channel) const {
    return {cuda::fetch(x, pixel, channel), cuda::fetch(addend, pixel, channel)};
  }
  __device__ void take(const Constants& constants, const Fetched& fetched, Floats g, int pixel, int channel,
                       Sums&) const {
    const Floats input = widen<T>(fetched.x);
    if (regates) g = if_greater(constants.affine(input), 0, g, 0);
    if (!is_scaled) g = g * constants.affine.scale;
    if (addend) g += widen<T>(fetched.addend);
    put(dx, pixel, channel, g - constants.correction(input));
  }
};

}  // namespace gyrus::cuda
