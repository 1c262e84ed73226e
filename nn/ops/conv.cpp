#include "nn/ops.h"

namespace gyrus {
namespace {

// A convolution and a linear layer differ only in their three ops.
template <class Forward, class DataGradient, class WeightGradient>
Tensor record_product(Tensor x, Tensor weights, Shape output, Forward forward, DataGradient data_gradient,
                      WeightGradient weight_gradient) {
  require_shapes(x.shape().c == weights.shape().c && x.type() == weights.type(), Forward::kName, x, weights,
                 "the input and the weights must have the same channels and type");
  const double flops = 2.0 * output.pixels() * static_cast<double>(weights.shape().size());
  const auto gradient = [=](const Node&, Tensor dy) {
    // The weights' gradient comes first, so that a side stream can overlap it with the other.
    const Tensor dweights = x.graph().record(weight_gradient, {x, dy}, {like(weights)}, {.flops = flops});
    return std::vector{x.graph().record(data_gradient, {dy, weights}, {like(x)}, {.flops = flops}), dweights};
  };
  return x.graph().record(forward, {x, weights}, {like(x, output)}, {gradient, flops});
}

}  // namespace

Tensor conv(Tensor x, Tensor weights, op::ConvGeometry geometry) {
  const Shape output = geometry.output(x.shape(), weights.shape());
  require_shapes(output.d > 0 && output.h > 0 && output.w > 0, op::Conv::kName, x, weights,
                 "the kernel is larger than the padded input");
  return record_product(x, weights, output, op::Conv{geometry}, op::ConvDataGradient{geometry},
                        op::ConvWeightGradient{geometry});
}

// The adjoint of a convolution whose kernel is as large as its stride. So it runs that convolution's data
// gradient forwards, and the convolution itself backwards.
Tensor transposed_conv(Tensor x, Tensor weights) {
  const Shape &in = x.shape(), &kernel = weights.shape();
  require_shapes(in.c == kernel.n && x.type() == weights.type(), "transposed convolution", x, weights,
                 "the weights must be (in, depth, height, width, out), in the input's type");
  const op::ConvGeometry geometry{.stride = {kernel.d, kernel.h, kernel.w}};
  const Shape output{
      .n = in.n, .h = in.h * kernel.h, .w = in.w * kernel.w, .c = kernel.c, .d = in.d * kernel.d};
  const double flops = 2.0 * in.pixels() * static_cast<double>(kernel.size());
  const auto gradient = [=](const Node&, Tensor dy) {
    const Tensor dweights =
        x.graph().record(op::ConvWeightGradient{geometry}, {dy, x}, {like(weights)}, {.flops = flops});
    return std::vector{conv(dy, weights, geometry), dweights};
  };
  return x.graph().record(op::ConvDataGradient{geometry}, {x, weights}, {like(x, output)}, {gradient, flops});
}

Tensor linear(Tensor x, Tensor weights) {
  require_shapes(weights.shape().positions() == 1, op::Linear::kName, x, weights, "the weights must be 1x1");
  return record_product(x, weights, x.shape().with_channels(weights.shape().n), op::Linear{},
                        op::LinearDataGradient{}, op::LinearWeightGradient{});
}

}  // namespace gyrus
