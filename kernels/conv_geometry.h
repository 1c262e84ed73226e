#pragma once

#include <string>

#include "kernels/shape.h"

namespace gyrus::op {

// A setting for each axis: {depth, height, width}. A single number sets the height and the width, as a 2D
// layer does, and leaves the depth at kUnset.
template <int kUnset>
struct PerAxis {
  int d = kUnset, h = kUnset, w = kUnset;

  PerAxis() = default;
  GYRUS_HD PerAxis(int depth, int height, int width) : d(depth), h(height), w(width) {}
  GYRUS_HD PerAxis(int both) : h(both), w(both) {}  // NOLINT(google-explicit-constructor)

  bool is_2d() const { return d == kUnset && h == w; }
  bool is_unset() const { return d == kUnset && h == kUnset && w == kUnset; }
  // The single number of a 2D setting, for kernels that do not declare `is_3d`. Beware that `a == b` converts
  // too, and so compares only the widths.
  GYRUS_HD operator int() const { return w; }  // NOLINT(google-explicit-constructor)
};

template <int kUnset>
std::string to_string(const PerAxis<kUnset>& axes) {
  return axes.is_2d() ? std::to_string(axes.w) : fmt::format("{}x{}x{}", axes.d, axes.h, axes.w);
}

struct ConvGeometry {
  PerAxis<1> stride, dilation;
  PerAxis<0> padding;

  bool is_2d() const { return stride.is_2d() && dilation.is_2d() && padding.is_2d(); }

  // The shape of the result. A side is less than 1 if the filter is larger than the padded input.
  Shape output(const Shape& x, const Shape& weights) const {
    const auto side = [](int inputs, int taps, int step, int gap, int margin) {
      return (inputs + 2 * margin - gap * (taps - 1) - 1 + step) / step;
    };
    return {.n = x.n,
            .h = side(x.h, weights.h, stride.h, dilation.h, padding.h),
            .w = side(x.w, weights.w, stride.w, dilation.w, padding.w),
            .c = weights.n,
            .d = side(x.d, weights.d, stride.d, dilation.d, padding.d)};
  }
};

inline std::string to_string(const ConvGeometry& geometry) {
  return fmt::format("stride {}, dilation {}, padding {}", to_string(geometry.stride),
                     to_string(geometry.dilation), to_string(geometry.padding));
}

}  // namespace gyrus::op
