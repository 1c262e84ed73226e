#include "nn/ops.h"

namespace gyrus {
namespace {

Shape pooled_shape(std::string_view op, const Shape& x, const op::PoolWindow& window) {
  const int down = x.h + 2 * window.padding - window.height, across = x.w + 2 * window.padding - window.width;
  if (down < 0 || across < 0) {
    throw Error("{}: a {}x{} window does not fit {}", op, window.height, window.width, to_string(x));
  }
  return x.with_plane(down / window.stride + 1, across / window.stride + 1);
}

}  // namespace

Tensor max_pool(Tensor x, op::PoolWindow window) {
  if (window.height * window.width > 256)
    throw Error("{}: a window has at most 256 places", op::MaxPool::kName);
  const Shape shape = pooled_shape(op::MaxPool::kName, x.shape(), window);
  const Tensor places = x.graph().mode() == Mode::kTraining ? x.graph().tensor(shape, DType::kU8) : Tensor();
  const auto gradient = [=](const Node&, Tensor dy) {
    return std::vector{x.graph().record(op::MaxPoolGradient{window}, {dy, places}, {like(x)})};
  };
  return x.graph().record(op::MaxPool{window}, {x}, {like(x, shape), places}, {gradient});
}

Tensor average_pool(Tensor x, op::PoolWindow window) {
  const auto gradient = [=](const Node&, Tensor dy) {
    return std::vector{x.graph().record(op::AveragePoolGradient{window}, {dy}, {like(x)})};
  };
  return x.graph().record(op::AveragePool{window}, {x},
                          {like(x, pooled_shape(op::AveragePool::kName, x.shape(), window))}, {gradient});
}

Tensor global_average_pool(Tensor x) { return average_pool(x, {x.shape().h, x.shape().w, 1}); }

Tensor upsample(Tensor x, op::Interpolation interpolation) {
  const Shape& in = x.shape();
  const auto gradient = [=](const Node&, Tensor dy) {
    return std::vector{x.graph().record(op::UpsampleGradient{interpolation}, {dy}, {like(x)})};
  };
  return x.graph().record(op::Upsample{interpolation}, {x}, {like(x, in.with_plane(2 * in.h, 2 * in.w))},
                          {gradient});
}

}  // namespace gyrus
