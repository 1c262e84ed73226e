#include <algorithm>

#include "kernels/ops.h"
#include "nn/passes.h"

namespace gyrus {
namespace {

// The running mean is that of the input with its bias, so the nodes that update or read it get the bias as an
// operand.
void tell_running_statistics(Graph& graph, const Node& norm, Tensor bias) {
  const Tensor moments = norm.inputs[op::Norm::kMoments];
  if (Node* source = graph.producer(moments); source->is<op::NormRecall>()) source->inputs.back() = bias;
  for (Node* reader : graph.readers(moments)) {
    if (reader->is<op::NormTrack>()) reader->inputs.back() = bias;
  }
}

bool only_normalises(const Node* node) {
  return node->is<op::NormStatistics>() || node->is<op::Norm>() || node->is<op::NormGradient>();
}

}  // namespace

void absorb_biases(Graph& graph) {
  for (Node* addition : graph.find(op::AddBias::kName)) {
    const Tensor biased = addition->outputs[0];
    const std::vector<Node*> readers = graph.readers(biased);
    if (biased.value().is_exposed || !std::ranges::all_of(readers, only_normalises)) continue;
    for (Node* reader : readers) {
      reader->inputs[op::Norm::kX] = addition->inputs[0];
      if (reader->is<op::Norm>()) tell_running_statistics(graph, *reader, addition->inputs[1]);
    }
    graph.erase(*addition);
  }

  // A bias's gradient is the sum of dx over the pixels, which is zero behind a normalisation. The optimiser's
  // gradient buffers start at zero, so nothing needs to write it.
  for (Node* sum : graph.find(op::BiasGradient::kName)) {
    const Node* source = graph.producer(sum->inputs[0]);
    const bool is_zero = source != nullptr && source->is<op::NormGradient>();
    if (is_zero && sum->outputs[0].value().external != nullptr) graph.erase(*sum);
  }
}

}  // namespace gyrus
