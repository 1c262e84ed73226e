#include "nn/ops.h"

namespace gyrus {
namespace {

Tensor record_activation(Tensor x, Activation activation) {
  Graph& graph = x.graph();
  const Tensor y = like(x);
  // The gradient tests y > 0 and not x > 0, so x can be freed: the next layer keeps y in any case.
  const auto gradient = [=, &graph](const Node&, Tensor dy) {
    return std::vector{
        graph.record(op::ReluGradient{activation}, {dy, y}, {like(x)}, {.in_place = {{0, 0}}})};
  };
  return graph.record(op::Relu{activation}, {x}, {y}, {.gradient = gradient, .in_place = {{0, 0}}});
}

}  // namespace

Tensor operator+(Tensor a, Tensor b) {
  require_shapes(a.shape() == b.shape() && a.type() == b.type(), op::Add::kName, a, b, "they must be equal");
  const auto gradient = [](const Node&, Tensor dy) { return std::vector{dy, dy}; };
  return a.graph().record(op::Add{}, {a, b}, {like(a)}, {.gradient = gradient, .in_place = {{0, 0}, {0, 1}}});
}

Tensor add_bias(Tensor x, Tensor bias) {
  require_shapes(bias.shape() == vector_shape(x.shape().c) && bias.type() == DType::kF32, op::AddBias::kName,
                 x, bias, "a bias has one fp32 value per channel");
  const auto gradient = [=](const Node&, Tensor dy) {
    return std::vector{dy, x.graph().record(op::BiasGradient{}, {dy}, {like(bias)})};
  };
  return x.graph().record(op::AddBias{}, {x, bias}, {like(x)}, {.gradient = gradient, .in_place = {{0, 0}}});
}

Tensor relu(Tensor x) { return record_activation(x, Activation::kRelu); }

Tensor leaky_relu(Tensor x) { return record_activation(x, Activation::kLeakyRelu); }

}  // namespace gyrus
