#include "kernels/ops.h"
#include "nn/lowering.h"
#include "nn/passes.h"

namespace gyrus {
namespace {

// `producer` with `follower` as the next step of its epilogue, if the epilogue's order allows that.
bool extend(Node& producer, const Node& follower, Tensor other) {
  if (producer.fused.has_activation() || follower.fused.has_epilogue()) return false;
  if (follower.is<op::Relu>()) {
    producer.fused.activation = follower.as<op::Relu>().activation;
  } else if (follower.is<op::AddBias>() && !producer.fused.bias) {
    producer.fused.bias = other;
  } else if (follower.is<op::Add>() && !producer.fused.addend) {
    producer.fused.addend = other;
  } else {
    return false;
  }
  producer.outputs[0] = follower.outputs[0];
  return true;
}

bool absorb_follower(Graph& graph, Device& device, Node& node) {
  const Tensor result = node.outputs[0];
  const Node* follower = graph.sole_reader(result);
  if (follower == nullptr) return false;

  Tensor other;
  if (follower->inputs.size() == 2) {
    const bool comes_first = follower->inputs[0] == result;
    if (!comes_first && !follower->is<op::Add>()) return false;
    other = follower->inputs[comes_first ? 1 : 0];
    // Of the two sides of a sum, the one computed last takes the other as its addend.
    if (!graph.is_ready(other, node)) return false;
  }
  Node extended = node;
  if (!extend(extended, *follower, other) || !device.supports(to_call(extended))) return false;
  node = extended;
  graph.erase(*follower);
  return true;
}

}  // namespace

void fuse_epilogues(Graph& graph, Device& device) {
  for (Node& node : graph.nodes()) {
    while (absorb_follower(graph, device, node)) {
    }
  }
}

}  // namespace gyrus
