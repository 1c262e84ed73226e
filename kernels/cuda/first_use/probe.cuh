#pragma once

#include <cmath>

#include "base/random.h"
#include "kernels/bfloat16.h"
#include "kernels/cuda/first_use/probe.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/float16.h"
#include "kernels/ops.h"

// What the GPU runs for a Probe: one kernel, and the bodies of its loop.
namespace gyrus::cuda::probing {

template <class Body>
static __global__ void index_kernel(std::int64_t count, std::int64_t threads, Body body) {
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads) body(i);
}

// An operand of any precision. Indices count from its first value.
struct Values : Operand {
  __device__ bool is_present() const { return shape.c > 0; }

  __device__ float get(std::int64_t index) const {
    if (type == DType::kBF16) return static_cast<float>(static_cast<const BFloat16*>(data)[index]);
    if (type == DType::kF16) return static_cast<float>(static_cast<const Float16*>(data)[index]);
    return static_cast<const float*>(data)[index];
  }
  __device__ float at(std::int64_t pixel, int channel) const { return get(pixel * pitch + channel); }
  __device__ void set(std::int64_t index, float value) const {
    if (type == DType::kBF16) static_cast<BFloat16*>(data)[index] = BFloat16(value);
    if (type == DType::kF16) static_cast<Float16*>(data)[index] = Float16(value);
    if (type == DType::kF32) static_cast<float*>(data)[index] = value;
  }
  __device__ float rounded(float value) const {
    if (type == DType::kBF16) return static_cast<float>(BFloat16(value));
    return type == DType::kF16 ? static_cast<float>(Float16(value)) : value;
  }
  // False for a view's neighbours and for the margin.
  __device__ bool holds(std::int64_t index) const {
    return index >= 0 && index < std::int64_t{shape.pixels()} * pitch &&
           (pitch == shape.c || index % pitch < shape.c);
  }
};

struct Fill {
  Values target;
  Probe::Pattern pattern;
  bool per_channel;
  int seed;

  __device__ float value(std::int64_t index) const {
    const std::uint64_t bits = Random(seed, index).bits();
    if (per_channel) {
      const bool is_spread = target.shape.w == op::kMomentCount && index >= target.pitch;  // never negative
      return static_cast<float>(2 + bits % 4) / (is_spread || (bits & 4) == 0 ? 4.0F : -4.0F);
    }
    const float centred = (static_cast<float>(bits % 16) - 7.5F) / 8;
    if (pattern != Probe::Pattern::kShifted) return pattern == Probe::Pattern::kSmall ? centred / 8 : centred;
    return centred + static_cast<float>(Random(seed, index % target.pitch, 1).below(5) - 2) / 4;
  }
  __device__ void operator()(std::int64_t in_buffer) const {
    const std::int64_t index = in_buffer - target.offset;
    target.set(index, pattern != Probe::Pattern::kNan && target.holds(index) ? value(index) : NAN);
  }
};

struct FindFlaws {
  Values values;
  Probe::Flaws* flaws;  // every thread that writes, writes 1

  __device__ void operator()(std::int64_t in_buffer) const {
    const std::int64_t index = in_buffer - values.offset;
    const float size = fabsf(values.get(index));
    if (values.holds(index)) {
      if (!(size < INFINITY)) flaws->is_not_finite = 1;
    } else if (size >= 0) {
      flaws->has_strayed = 1;
    }
  }
};

// terms(sum, first, step) adds up every `step`-th term of one sum, from `first` on.
template <class Terms>
struct PartialSums {
  Terms terms;
  int count, parts;
  double* partial;  // (parts, count)

  __device__ void operator()(std::int64_t i) const {
    partial[i] = terms(static_cast<int>(i % count), static_cast<int>(i / count), parts);
  }
};

struct Place {
  int pixel, channel;
};

inline __device__ Place sampled_place(const Shape& shape, int sample, int count) {
  const std::int64_t start = shape.size() * sample / count, end = shape.size() * (sample + 1) / count;
  const std::int64_t index = sample == 0           ? start
                             : sample == count - 1 ? end - 1
                                                   : start + Random(sample).below(end - start);
  return {static_cast<int>(index / shape.c), static_cast<int>(index % shape.c)};
}

struct Sample {
  Values values;
  int count;

  __device__ double operator()(int sample, int, int) const {
    const Place place = sampled_place(values.shape, sample, count);
    return values.at(place.pixel, place.channel);
  }
};

struct ChannelSum {
  Values values;
  bool of_squares;

  __device__ double operator()(int channel, int start, int step) const {
    double total = 0;
    for (int pixel = start; pixel < values.shape.pixels(); pixel += step) {
      const double value = values.at(pixel, channel);
      total += of_squares ? value * value : value;
    }
    return total;
  }
};

enum class Direction : std::uint8_t { kForward, kToData, kToWeights };

// A convolution joins y's voxel v to x's voxel v * stride + tap * dilation - padding, along each axis.
// Each direction sums the products of the other two tensors over those pairs.
struct Product {
  Direction direction;
  op::ConvGeometry geometry;
  Values first, second;
  Values moments, gamma, beta, bias, addend;
  Shape output;
  int count, length;

  struct Voxel {
    int n, z, y, x;
  };

  static __device__ Voxel voxel_of(const Shape& shape, int pixel) {
    return {pixel / shape.positions(), pixel / (shape.h * shape.w) % shape.d, pixel / shape.w % shape.h,
            pixel % shape.w};
  }
  // -1 beyond the edge.
  static __device__ int pixel_of(const Shape& shape, Voxel at) {
    const bool is_inside =
        at.z >= 0 && at.z < shape.d && at.y >= 0 && at.y < shape.h && at.x >= 0 && at.x < shape.w;
    return is_inside ? ((at.n * shape.d + at.z) * shape.h + at.y) * shape.w + at.x : -1;
  }
  // tap * dilation - padding
  __device__ Voxel reach(const Shape& weights, int tap) const {
    const Voxel at = voxel_of(weights, tap);
    return {0, at.z * geometry.dilation.d - geometry.padding.d,
            at.y * geometry.dilation.h - geometry.padding.h, at.x * geometry.dilation.w - geometry.padding.w};
  }

  // The value of x that a pixel of y meets through a tap, with any normalisation attached.
  __device__ float x_for(const Shape& y, int pixel, const Shape& weights, int tap, int channel) const {
    const Voxel at = voxel_of(y, pixel), by = reach(weights, tap);
    const auto& stride = geometry.stride;
    const int source =
        pixel_of(first.shape, {at.n, at.z * stride.d + by.z, at.y * stride.h + by.y, at.x * stride.w + by.x});
    if (source < 0) return 0;
    const float x = first.at(source, channel);
    if (!moments.is_present()) return x;
    const float standard = (x - moments.at(op::kMean, channel)) * moments.at(op::kInverseDeviation, channel);
    return first.rounded(fmaxf(standard * gamma.at(0, channel) + beta.at(0, channel), 0));
  }

  // The value of dy that a pixel of x meets through a tap.
  __device__ float dy_for(const Shape& x, int pixel, const Shape& weights, int tap, int channel) const {
    const Voxel at = voxel_of(x, pixel), by = reach(weights, tap);
    const auto& stride = geometry.stride;
    const int slice = at.z - by.z, row = at.y - by.y, column = at.x - by.x;
    if (slice % stride.d != 0 || row % stride.h != 0 || column % stride.w != 0) return 0;
    const int source = pixel_of(first.shape, {at.n, slice / stride.d, row / stride.h, column / stride.w});
    return source < 0 ? 0 : first.at(source, channel);
  }

  __device__ float term(Place at, int k) const {
    const Shape& weights = direction == Direction::kToWeights ? output : second.shape;
    const int taps = weights.positions();
    if (direction == Direction::kToWeights)
      return x_for(second.shape, k, weights, at.pixel % taps, at.channel) * second.at(k, at.pixel / taps);
    const int tap = k / first.shape.c, channel = k % first.shape.c;
    if (direction == Direction::kForward)
      return x_for(output, at.pixel, weights, tap, channel) * second.at(at.channel * taps + tap, channel);
    return dy_for(output, at.pixel, weights, tap, channel) * second.at(channel * taps + tap, at.channel);
  }

  __device__ double operator()(int sample, int start, int step) const {
    const Place at = sampled_place(output, sample, count);
    double total = 0;
    if (start == 0 && bias.is_present()) total += bias.at(0, at.channel);
    if (start == 0 && addend.is_present()) total += addend.at(at.pixel, at.channel);
    for (int k = start; k < length; k += step) total += term(at, k);
    return total;
  }
};

}  // namespace gyrus::cuda::probing
