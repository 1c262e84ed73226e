#include "nn/ops.h"
#include "nn/passes.h"

namespace gyrus {
namespace {

using Gradient = op::NormGradient;

// In a dense block, x = concat(earlier x, added channels). Returns the norm.bwd of the earlier x, if `unit`'s
// dx is only sliced into those two parts. Null otherwise.
Node* earlier_unit(Graph& graph, const Node& unit) {
  const Node *joined = graph.producer(unit.inputs[Gradient::kX]),
             *moments = graph.producer(unit.inputs[Gradient::kMoments]);
  const Value& dx = unit.outputs[Gradient::kDx].value();
  const std::vector<Node*> slices = graph.readers(unit.outputs[Gradient::kDx]);
  if (joined == nullptr || !joined->is<op::Concat>() || !moments->is<op::Concat>() ||
      unit.inputs[Gradient::kY] || dx.is_exposed || dx.external != nullptr || slices.size() != 2 ||
      !slices[0]->is<op::Slice>() || !slices[1]->is<op::Slice>()) {
    return nullptr;
  }
  Node* earlier = graph.sole_reader(slices[0]->outputs[0]);
  const bool follows =
      earlier != nullptr && earlier->is<Gradient>() && earlier->fused.addend == slices[0]->outputs[0] &&
      !earlier->inputs[Gradient::kDeferredIn] && earlier->inputs[Gradient::kX] == joined->inputs[0] &&
      earlier->inputs[Gradient::kMoments] == moments->inputs[0];
  return follows ? earlier : nullptr;
}

}  // namespace

void defer_corrections(Graph& graph) {
  for (Node* unit : graph.find(Gradient::kName)) {
    Node* earlier = earlier_unit(graph, *unit);
    if (earlier == nullptr || unit->inputs[Gradient::kMoments].shape().n > 1) continue;  // batch norm only
    const Tensor x = unit->inputs[Gradient::kX], added = graph.producer(x)->inputs[1];
    const Tensor added_moments = graph.producer(unit->inputs[Gradient::kMoments])->inputs[1];
    const Tensor deferred = graph.tensor({1, 1, op::kCorrectionCount, x.shape().c}, DType::kF32);
    unit->outputs[Gradient::kDeferredOut] = earlier->inputs[Gradient::kDeferredIn] = deferred;

    // No earlier unit reads the added channels, so their gradient is now complete, and its correction is
    // applied.
    const Node& slice = *graph.readers(unit->outputs[Gradient::kDx])[1];
    Tensor corrected;
    graph.insert_before(slice, [&] {
      corrected = graph.record(op::NormCorrect{slice.as<op::Slice>().first},
                               {added, added_moments, slice.inputs[0], deferred}, {like(added)});
    });
    graph.take_over(corrected, slice);
  }
}

}  // namespace gyrus
