#include <algorithm>
#include <map>

#include "kernels/ops.h"
#include "nn/passes.h"

namespace gyrus {
namespace {

// Recomputing a tensor may need others to be recomputed first, and those then stay in memory until their own
// use. A longer chain would lose what it saved.
constexpr int kLongestChain = 3;

// Its time goes mostly on memory and not on arithmetic: a sum of 64 products costs about as much as writing
// its result.
bool is_cheap(const Node& node) {
  if (node.is<op::Norm>() || node.is<op::Pad>()) return true;
  return node.is<op::Conv>() &&
         node.rules.flops <= 2.0 * 64 * static_cast<double>(node.outputs[0].shape().size());
}

class Recomputation {
 public:
  Recomputation(Graph& graph, std::size_t smallest_bytes) : graph_(graph), is_kept_(graph.values().size()) {
    for (const Value& value : graph.values())
      is_kept_[value.id] = value.external != nullptr || value.is_exposed;
    for (const Node& node : graph.nodes()) {
      if (!node.is_backward) continue;
      for (const Tensor tensor : node.reads()) is_kept_[tensor.value().id] = true;
    }
    for (const Node& node : graph.nodes()) {
      if (!node.is_backward && is_cheap(node)) consider(node, smallest_bytes);
    }
  }

  void apply() {
    for (Node& node : graph_.nodes()) {
      if (node.is_backward) graph_.insert_before(node, [&] { read_copies(node); });
    }
  }

 private:
  struct Recipe {
    const Node* node;
    int chain;  // the nodes between it and what is kept, itself included
    Tensor copy;
  };

  void consider(const Node& node, std::size_t smallest_bytes) {
    const Value& value = node.outputs[0].value();
    if (value.external != nullptr || value.is_exposed ||
        value.shape.size() * size_of(value.type) < smallest_bytes)
      return;
    // A part of a concatenation that is kept stays in memory in any case.
    const auto keeps_it = [&](const Node* reader) {
      return reader->is<op::Concat>() && is_kept_[reader->outputs[0].value().id];
    };
    if (std::ranges::any_of(graph_.readers(node.outputs[0]), keeps_it)) return;
    int chain = 1;
    for (const Tensor input : node.reads()) {
      if (const auto earlier = recipes_.find(input.value().id); earlier != recipes_.end()) {
        chain = std::max(chain, earlier->second.chain + 1);
      } else if (!is_kept_[input.value().id]) {
        return;
      }
    }
    if (chain <= kLongestChain) recipes_[value.id] = {&node, chain};
  }

  void read_copies(Node& node) {
    for (Tensor& input : node.inputs) input = copy_of(input);
    node.fused.addend = copy_of(node.fused.addend);
  }

  Tensor copy_of(Tensor tensor) {
    const auto found = tensor ? recipes_.find(tensor.value().id) : recipes_.end();
    if (found == recipes_.end()) return tensor;
    Recipe& recipe = found->second;
    if (!recipe.copy) {
      Node again = *recipe.node;
      read_copies(again);
      again.outputs[0] = recipe.copy = like(tensor);
      // Statistics stay attached, and go unread: a back end need not have the kernel without them.
      if (again.fused.output_moments) again.fused.output_moments = like(again.fused.output_moments);
      again.is_recomputed = true;
      graph_.append(std::move(again));
    }
    return recipe.copy;
  }

  Graph& graph_;
  std::vector<bool> is_kept_;      // by id: outlives the forward pass, as the graph stands
  std::map<int, Recipe> recipes_;  // by the id of what they make
};

}  // namespace

void recompute(Graph& graph, std::size_t smallest_bytes) { Recomputation(graph, smallest_bytes).apply(); }

}  // namespace gyrus
