#include "nn/autograd.h"

#include <algorithm>

#include "base/error.h"
#include "nn/ops.h"

namespace gyrus {
namespace {

// By the id of a tensor: whether it is trainable, or is computed from one that is.
std::vector<bool> find_learning_tensors(Graph& graph) {
  std::vector<bool> learns(graph.values().size());
  for (const Value& value : graph.values()) learns[value.id] = value.is_trainable;
  for (const Node& node : graph.nodes()) {
    if (std::ranges::none_of(node.inputs, [&](Tensor input) { return input && learns[input.value().id]; }))
      continue;
    for (const Tensor output : node.outputs) {
      if (output) learns[output.value().id] = true;
    }
  }
  return learns;
}

}  // namespace

std::vector<Seed> differentiate(Graph& graph, std::span<const Seed> seeds) {
  const std::vector<Node> forward(graph.nodes().begin(), graph.nodes().end());
  std::vector<Tensor> gradients(graph.values().size());  // by the id of a forward tensor
  const std::vector<bool> learns = find_learning_tensors(graph);
  graph.begin_backward();

  // A tensor that was used several times gets the sum of their gradients. The first is taken as it is and not
  // added to zero, so no buffer ever needs clearing.
  const auto accumulate = [&](Tensor tensor, Tensor gradient) {
    Tensor& total = gradients[tensor.value().id];
    total = total ? total + gradient : gradient;
  };
  for (const Seed& seed : seeds) accumulate(seed.tensor, seed.gradient);

  // Gradients that no trainable tensor needs, such as the image's, are recorded too and dropped as dead.
  for (auto node = forward.rbegin(); node != forward.rend(); ++node) {
    const Tensor dy = gradients[node->outputs[0].value().id];
    if (dy && !node->rules.gradient && learns[node->outputs[0].value().id]) {
      throw Error("the op {} has no gradient rule, so the layers before it cannot learn. Record it with one",
                  node->op);
    }
    if (!dy || !node->rules.gradient) continue;
    const std::vector<Tensor> of_inputs = node->rules.gradient(*node, dy);
    for (std::size_t i = 0; i < of_inputs.size(); ++i) {
      if (of_inputs[i]) accumulate(node->inputs[i], of_inputs[i]);
    }
  }

  std::vector<Seed> result;
  for (Value& value : graph.values()) {
    if (value.is_trainable && gradients[value.id]) result.push_back({Tensor(value), gradients[value.id]});
  }
  return result;
}

}  // namespace gyrus
