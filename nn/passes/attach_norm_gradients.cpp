#include "kernels/fused_ops.h"
#include "nn/lowering.h"
#include "nn/passes.h"

namespace gyrus {

using Fused = op::ConvNormGradient;
using Gradient = op::NormGradient;

void attach_norm_gradients(Graph& graph, Device& device) {
  for (Node* norm : graph.find(Gradient::kName)) {
    const Tensor dy = norm->inputs[Gradient::kDy];
    const Node* product = graph.producer(dy);
    if (product == nullptr || !product->is<op::ConvDataGradient>() || graph.sole_reader(dy) != norm) continue;
    if (product->fused.bias || product->fused.has_activation()) continue;

    Node fused = *norm;
    fused.op = Fused::kName;
    fused.settings = Fused{product->as<op::ConvDataGradient>(), norm->as<Gradient>()};
    fused.inputs[Gradient::kDy] = product->inputs[0];
    fused.inputs.insert(fused.inputs.end(), {product->inputs[1], product->fused.addend});
    fused.rules = {.flops = product->rules.flops, .in_place = {{Gradient::kGatedDy, Fused::kConvAddend}}};
    if (!device.supports(to_call(fused))) continue;
    *norm = fused;
    graph.erase(*product);
  }
}

bool can_attach_norm_gradient(const Node& convolution, Device& device) {
  const Operand x = to_operand(convolution.inputs[0]), weights = to_operand(convolution.inputs[1]);
  const Operand dy = to_operand(convolution.outputs[0]), none;
  const Operand vector{DType::kF32, vector_shape(x.shape.c), x.shape.c};
  const Operand moments{DType::kF32, {1, 1, op::kMomentCount, x.shape.c}, x.shape.c};
  return device.supports({Fused::kName,
                          Fused{convolution.as<op::Conv>(), {}},
                          {x, moments, vector, vector, dy, none, none, weights, none},
                          {x, vector, vector, none, none}});
}

}  // namespace gyrus
