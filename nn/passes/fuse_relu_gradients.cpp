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

    // norm.bwd can compute the sign of y = relu(norm(x)) again from x. It cannot for y = relu(norm(x) +
    // shortcut), so there it reads y, and also writes the gradient behind the ReLU, which the shortcut needs.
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
