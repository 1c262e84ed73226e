#include <algorithm>

#include "diagnostics/profiling/references.h"
#include "kernels/conv_call.h"
#include "kernels/cpu/vectors.h"

namespace gyrus {
namespace {

void add_multiple(double* sums, double factor, const float* values, int count) {
#pragma omp simd
  for (int i = 0; i < count; ++i) sums[i] += factor * values[i];
}

// Which pixel of x meets which pixel of y through each tap of the weights; -1 for none.
struct Taps {
  Shape x, weights, y;
  op::ConvGeometry geometry;

  int count() const { return weights.positions(); }
  int x_for(int pixel, int tap) const {
    const Place at = place_of(y, pixel), by = reach(tap);
    const auto& stride = geometry.stride;
    return pixel_at(x, {at.n, at.z * stride.d + by.z, at.y * stride.h + by.y, at.x * stride.w + by.x});
  }
  int y_for(int pixel, int tap) const {
    const Place at = place_of(x, pixel), by = reach(tap);
    const auto step_back = [](int place, int stride) { return place % stride == 0 ? place / stride : -1; };
    const auto& stride = geometry.stride;
    return pixel_at(y, {at.n, step_back(at.z - by.z, stride.d), step_back(at.y - by.y, stride.h),
                        step_back(at.x - by.x, stride.w)});
  }

 private:
  struct Place {
    int n, z, y, x;
  };

  static Place place_of(const Shape& shape, int pixel) {
    return {pixel / shape.positions(), pixel / (shape.h * shape.w) % shape.d, pixel / shape.w % shape.h,
            pixel % shape.w};
  }
  static int pixel_at(const Shape& shape, Place at) {
    const bool inside =
        at.z >= 0 && at.z < shape.d && at.y >= 0 && at.y < shape.h && at.x >= 0 && at.x < shape.w;
    return inside ? ((at.n * shape.d + at.z) * shape.h + at.y) * shape.w + at.x : -1;
  }
  Place reach(int tap) const {
    const Place at = place_of(weights, tap);
    const auto& [stride, dilation, padding] = geometry;
    return {0, at.z * dilation.d - padding.d, at.y * dilation.h - padding.h, at.x * dilation.w - padding.w};
  }
};

// y from x, or dx from dy.
void apply_weights(const Taps& taps, bool forward, const Operand& source, const float* weights,
                   const Operand& target) {
  const std::int64_t inputs = source.shape.c, outputs = target.shape.c;
  std::vector<float> rows(taps.weights.size());  // (tap, source's channel, target's channel)
  for (std::int64_t i = 0; i < taps.weights.size(); ++i) {
    const std::int64_t in = i % taps.x.c, tap = i / taps.x.c % taps.count(),
                       out = i / taps.x.c / taps.count();
    rows[(tap * inputs + (forward ? in : out)) * outputs + (forward ? out : in)] = weights[i];
  }
#pragma omp parallel for
  for (int pixel = 0; pixel < target.shape.pixels(); ++pixel) {
    std::vector<double> sums(outputs);
    cpu::with_best_vectors([&](auto) {
      for (int tap = 0; tap < taps.count(); ++tap) {
        const int other = forward ? taps.x_for(pixel, tap) : taps.y_for(pixel, tap);
        for (int i = 0; other >= 0 && i < inputs; ++i)
          add_multiple(sums.data(), source.as<float>()[other * inputs + i],
                       &rows[(tap * inputs + i) * outputs], outputs);
      }
    });
    std::ranges::copy(sums, target.as<float>() + pixel * outputs);
  }
}

void weight_gradient(const Taps& taps, const float* x, const float* dy, float* dweights) {
  constexpr int kOutputsPerPass = 16;
  const std::int64_t inputs = taps.x.c, outputs = taps.y.c;
#pragma omp parallel for collapse(2)
  for (int first = 0; first < outputs; first += kOutputsPerPass) {
    for (int tap = 0; tap < taps.count(); ++tap) {
      const int count = std::min<int>(kOutputsPerPass, outputs - first);
      std::vector<double> sums(count * inputs);
      cpu::with_best_vectors([&](auto) {
        for (int pixel = 0; pixel < taps.y.pixels(); ++pixel) {
          const int other = taps.x_for(pixel, tap);
          for (int i = 0; other >= 0 && i < count; ++i)
            add_multiple(&sums[i * inputs], dy[pixel * outputs + first + i], x + other * inputs, inputs);
        }
      });
      for (int i = 0; i < count; ++i)
        std::copy_n(&sums[i * inputs], inputs, dweights + ((first + i) * taps.count() + tap) * inputs);
    }
  }
}

}  // namespace

bool run_product_reference(const Call& call) {
  const std::optional<ConvCall> conv = as_convolution(call);
  if (!conv || call.op == op::ConvNormGradient::kName) return false;
  const Taps taps{conv->x.shape, conv->weights.shape, conv->y.shape, conv->geometry};
  if (conv->direction == ConvCall::Direction::kToWeights) {
    weight_gradient(taps, conv->x.as<float>(), conv->y.as<float>(), conv->weights.as<float>());
  } else {
    apply_weights(taps, conv->direction == ConvCall::Direction::kForward, conv->source(),
                  conv->weights.as<float>(), conv->target());
  }
  return true;
}

}  // namespace gyrus
