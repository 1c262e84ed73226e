#include <algorithm>

#include "kernels/ops.h"
#include "nn/lowering.h"
#include "nn/passes.h"

namespace gyrus {
namespace {

void attach_statistics(Graph& graph, Device& device, const Node& statistics) {
  Node* producer = graph.producer(statistics.inputs[0]);
  if (producer == nullptr || producer->outputs[0] != statistics.inputs[0] || producer->fused.output_moments)
    return;
  Node measuring = *producer;
  measuring.fused.output_moments = statistics.outputs[0];
  measuring.fused.epsilon = statistics.as<op::NormStatistics>().epsilon;
  if (!device.supports(to_call(measuring))) return;
  *producer = measuring;
  graph.erase(statistics);
}

// Either all the readers normalise for themselves or none does, since the gain is in never storing the
// normalised tensor.
void attach_input_norm(Graph& graph, Device& device, const Node& norm) {
  const Tensor y = norm.outputs[0];
  if (!norm.fused.has_activation() || norm.fused.bias || norm.fused.addend || y.value().is_exposed) return;
  const std::vector<Node*> readers = graph.readers(y);
  std::vector<Node> fused;
  for (const Node* reader : readers) {
    Node& node = fused.emplace_back(*reader);
    if (node.inputs[0] != y || std::ranges::count(node.reads(), y) > 1 || node.fused.input_moments) return;
    node.inputs[0] = norm.inputs[op::Norm::kX];
    node.fused.input_moments = norm.inputs[op::Norm::kMoments];
    node.fused.input_gamma = norm.inputs[op::Norm::kGamma];
    node.fused.input_beta = norm.inputs[op::Norm::kBeta];
    node.fused.input_activation = norm.fused.activation;
    if (!device.supports(to_call(node))) return;
  }
  for (std::size_t i = 0; i < readers.size(); ++i) *readers[i] = fused[i];
  graph.erase(norm);
}

}  // namespace

void attach_norms(Graph& graph, Device& device) {
  for (const Node* statistics : graph.find(op::NormStatistics::kName))
    attach_statistics(graph, device, *statistics);
  for (const Node* norm : graph.find(op::Norm::kName)) attach_input_norm(graph, device, *norm);
}

}  // namespace gyrus
