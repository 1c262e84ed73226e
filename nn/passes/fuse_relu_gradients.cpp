#include "kernels/ops.h"
#include "nn/passes.h"

namespace gyrus {

void fuse_relu_gradients(Graph& graph) {
  using Op = op::NormGradient;
  for (Node* gate : graph.find(op::ReluGradient::kName)) {
    const Tensor y = gate->inputs[1], gated = gate->outputs[0];
    const Node* forward = graph.producer(y);
    const std::vector<Node*> readers = graph.readers(gated);
    if (readers.empty() || !readers[0]->is<Op>() || !forward->is<op::Norm>()) continue;
    Node& backward = *readers[0];
    if (backward.inputs[Op::kDy] != gated || backward.fused.addend == gated) continue;

    // After a residual sum the gate cannot be had from x alone, and the shortcut needs the gated gradient.
    const bool can_recompute = !forward->fused.addend && !forward->fused.bias &&
                               graph.sole_reader(gated) == &backward &&
                               forward->inputs[op::Norm::kMoments] == backward.inputs[Op::kMoments];
    backward.settings = Op{.activation = gate->as<op::ReluGradient>().activation};
    backward.inputs[Op::kDy] = gate->inputs[0];
    if (!can_recompute) {
      backward.inputs[Op::kY] = y;
      backward.outputs[Op::kGatedDy] = gated;
    }
    graph.erase(*gate);
  }
}

}  // namespace gyrus
