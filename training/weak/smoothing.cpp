#include "training/weak/smoothing.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gyrus {
namespace {

// Correlates with `weights` along one axis. Beyond its ends, the end values repeat.
void filter(std::vector<float>& values, std::int64_t length, std::int64_t stride,
            const std::vector<float>& weights) {
  const std::vector<float> sharp = std::exchange(values, std::vector<float>(values.size()));
  for (std::int64_t line = 0; line < std::ssize(values); line += length * stride) {
    for (std::int64_t place = 0; place < length; ++place) {
      for (std::int64_t tap = 0; tap < std::ssize(weights); ++tap) {
        const auto from = std::clamp<std::int64_t>(place + tap - std::ssize(weights) / 2, 0, length - 1);
        for (std::int64_t i = line; i < line + stride; ++i)
          values[i + place * stride] += weights[tap] * sharp[i + from * stride];
      }
    }
  }
}

}  // namespace

void blur_along(std::vector<float>& values, std::int64_t length, std::int64_t stride) {
  filter(values, length, stride, {0.25F, 0.5F, 0.25F});
}

std::vector<float> blurred(std::vector<float> values, const Scan& scan) {
  std::int64_t stride = 1;
  for (int axis = 0; axis < 3; stride *= scan.size[axis++]) {
    if (!scan.thick[axis]) blur_along(values, scan.size[axis], stride);
  }
  return values;
}

std::vector<float> local_mean(std::vector<float> values, const Scan& scan, float radius_mm) {
  std::int64_t stride = 1;
  for (int axis = 0; axis < 3; stride *= scan.size[axis++]) {
    const auto taps = 2 * std::lround(radius_mm / scan.spacing[axis]) + 1;
    filter(values, scan.size[axis], stride, std::vector(taps, 1.0F / static_cast<float>(taps)));
  }
  return values;
}

}  // namespace gyrus
