#include <algorithm>

#include "nn/lowering.h"
#include "nn/ops.h"
#include "nn/passes.h"

namespace gyrus {
namespace {

// Makes `part` a view of `whole`, unless that gives some kernel a layout that it cannot take.
bool try_view(Graph& graph, Device& device, Tensor part, Tensor whole, int first_channel) {
  Value& value = part.value();
  Node* producer = graph.producer(part);
  if (producer == nullptr || value.parent != nullptr || value.external != nullptr || value.is_exposed)
    return false;
  // A slice of something that already holds views would move those too, unchecked.
  if (std::ranges::any_of(graph.values(), [&](const Value& other) { return other.parent == &value; }))
    return false;

  value.parent = &whole.value();
  value.first_channel = first_channel;
  std::vector<Node*> users = graph.readers(part);
  users.push_back(producer);
  if (std::ranges::all_of(users, [&](const Node* node) { return device.supports(to_call(*node)); }))
    return true;
  value.parent = nullptr;
  value.first_channel = 0;
  return false;
}

// A part that cannot live in the whole is copied there; the other part still stays where it is.
void place_part(Graph& graph, Device& device, const Node& joined, Tensor part, int first_channel) {
  if (try_view(graph, device, part, joined.outputs[0], first_channel)) return;
  graph.insert_before(joined, [&] {
    Value& copy = slice_channels(part, 0, part.shape().c).value();
    copy.parent = &joined.outputs[0].value();
    copy.first_channel = first_channel;
  });
}

}  // namespace

void align_rows(Graph& graph, Device& device) {
  for (const Node& node : graph.nodes()) {
    if (!node.is<op::Linear>() && !node.is<op::LinearDataGradient>() && !node.is<op::LinearWeightGradient>())
      continue;
    for (const Tensor matrix : {node.inputs[0], node.inputs[1], node.outputs[0]}) {
      const int columns = matrix.shape().c, multiple = 16 / static_cast<int>(size_of(matrix.type()));
      if (columns > multiple && columns % multiple != 0)
        try_view(graph, device, matrix,
                 like(matrix, matrix.shape().with_channels(round_up(columns, multiple))), 0);
    }
  }
}

void make_views(Graph& graph, Device& device) {
  // Last to first, so that a whole has found its place before its parts look for theirs.
  const std::vector<Node*> concatenations = graph.find(op::Concat::kName);
  std::for_each(concatenations.rbegin(), concatenations.rend(), [&](const Node* joined) {
    place_part(graph, device, *joined, joined->inputs[0], 0);
    place_part(graph, device, *joined, joined->inputs[1], joined->inputs[0].shape().c);
    graph.erase(*joined);
  });
  for (const Node* slice : graph.find(op::Slice::kName)) {
    if (try_view(graph, device, slice->outputs[0], slice->inputs[0], slice->as<op::Slice>().first))
      graph.erase(*slice);
  }
}

}  // namespace gyrus
