#include "diagnostics/profiling/single_product.h"

#include <algorithm>

#include "base/random.h"
#include "nn/ops.h"

namespace gyrus {
namespace {

// Records all three directions, and asks for the result of one. A program drops the others.
Graph& record(Graph& graph, const Product& product) {
  const auto input = [&](const Shape& shape) { return graph.input(shape, graph.precision()); };
  const Tensor x = input(product.x), weights = input(product.weights), dy = input(product.y());
  const Node& forward =
      *graph.producer(product.is_linear() ? linear(x, weights) : conv(x, weights, product.geometry));
  forward.rules.gradient(forward, dy);
  Graph::expose(graph.find(product.op).at(0)->outputs[0]);
  return graph;
}

template <class Op>
Call as_1x1(Call call) {
  // The pixels become one row of one image, which is how a convolution expects to find many of them.
  const auto in_a_row = [](Operand& operand) {
    operand.shape = {1, 1, operand.shape.pixels(), operand.shape.c};
  };
  in_a_row(call.inputs[0]);
  in_a_row(std::is_same_v<Op, op::ConvWeightGradient> ? call.inputs[1] : call.outputs[0]);
  call.op = Op::kName;
  call.settings = Op{};
  return call;
}

std::optional<Call> linear_as_1x1(const Call& call) {
  if (call.op == op::Linear::kName) return as_1x1<op::Conv>(call);
  if (call.op == op::LinearDataGradient::kName) return as_1x1<op::ConvDataGradient>(call);
  if (call.op == op::LinearWeightGradient::kName) return as_1x1<op::ConvWeightGradient>(call);
  return std::nullopt;
}

}  // namespace

SingleProduct::SingleProduct(const Product& product, Device& device, DType precision, std::uint64_t seed)
    : graph_(Mode::kTraining, precision), program_(record(graph_, product), device, Fusion::kOff) {
  Random random(seed);
  for (const Tensor input : program_.steps()[0].node->inputs) {
    std::vector<float> values(input.shape().size());
    std::ranges::generate(values, [&] { return random.uniform(-1, 1); });
    program_.write(input, values);
  }
}

std::optional<Kernel> onednn_for_linear(Device& device, const Call& call) {
  const std::optional<Call> convolution = linear_as_1x1(call);
  if (!convolution || device.is_gpu()) return std::nullopt;
  // When it runs, this kernel takes only addresses from a call, and both ops have those in the same order.
  for (Kernel& kernel : device.alternatives(*convolution)) {
    if (implementation_of(kernel) == "onednn") return std::move(kernel);
  }
  return std::nullopt;
}

}  // namespace gyrus
