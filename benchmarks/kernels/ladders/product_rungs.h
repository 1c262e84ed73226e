#pragma once

#include "benchmarks/kernels/ladders/rungs.h"
#include "kernels/portable/view.h"

namespace gyrus::ladders {

// Unlike the other rungs, these take any precision that their back end has.
inline bool suits_product_rungs(const Call& call) { return call.is_dense() && !call.has_epilogue(); }

// A call of linear.fwd or conv.fwd, as the matrix product y (pixels, outputs) = patches weights'. A pixel's
// patch is the inputs under the filter, tap after tap. A linear layer has one tap.
template <class T>
struct Product {
  portable::View<T> x, weights, y;
  op::ConvGeometry geometry;
  int pixels, outputs, taps, terms;

  explicit Product(const Call& call)
      : x(call.inputs[0]),
        weights(call.inputs[1]),
        y(call.outputs[0]),
        geometry(call.op == op::Conv::kName ? call.as<op::Conv>() : op::Conv()),
        pixels(y.shape.pixels()),
        outputs(y.shape.c),
        taps(weights.shape.h * weights.shape.w),
        terms(taps * x.shape.c) {}

  // The channels of x that a pixel of y meets through a tap; null in the padding.
  GYRUS_HD const T* under_tap(int pixel, int tap) const {
    const int row = pixel / y.shape.w % y.shape.h * geometry.stride + reach(tap / weights.shape.w);
    const int column = pixel % y.shape.w * geometry.stride + reach(tap % weights.shape.w);
    if (row < 0 || row >= x.shape.h || column < 0 || column >= x.shape.w) return nullptr;
    return x.address(x.pixel(pixel / (y.shape.h * y.shape.w), row, column), 0);
  }
  GYRUS_HD const T* filter(int output) const { return weights.address(output * taps, 0); }

  // Elements of the two matrices, with zeros beyond their edges.
  GYRUS_HD float patch(int pixel, int term) const {
    const T* const channels = pixel < pixels && term < terms ? under_tap(pixel, term / x.shape.c) : nullptr;
    return channels != nullptr ? static_cast<float>(channels[term % x.shape.c]) : 0;
  }
  GYRUS_HD float weight(int output, int term) const {
    return output < outputs && term < terms ? static_cast<float>(filter(output)[term]) : 0;
  }
  GYRUS_HD void write(int pixel, int output, float value) const {
    if (pixel < pixels && output < outputs) y.set_scalar(pixel, output, value);
  }

 private:
  GYRUS_HD int reach(int index) const { return index * geometry.dilation - geometry.padding; }
};

}  // namespace gyrus::ladders
