#include "kernels/ops.h"
#include "nn/lowering.h"
#include "nn/passes.h"

namespace gyrus {
namespace {

// A CPU shares its memory with the data and with other programs, so saving some is always of use. A GPU's
// spare memory serves nobody. The forward pass's tensors are most of a step's memory.
bool has_memory_to_spare(Graph& graph, const Device& device) {
  std::size_t bytes = 0;
  for (const Node& node : graph.nodes()) {
    if (!node.is_backward) bytes += to_operand(node.outputs[0]).bytes();
  }
  return device.is_gpu() && bytes < device.free_bytes() / 2;
}

}  // namespace

// 16 bits halve the activations but not Adam's state, so smaller tensors must be recomputed to save the same
// share of the memory.
void fuse(Graph& graph, Device& device) {
  fuse(graph, device, graph.precision() == DType::kF32 ? 16 << 20 : 6 << 20);
}

void fuse(Graph& graph, Device& device, std::size_t smallest_recomputed_bytes) {
  // A user who chose a kernel for a convolution or a normalisation must not lose its calls to another op.
  const auto chosen = [&](auto... ops) { return (device.has_chosen_kernel(decltype(ops)::kName) || ...); };
  if (!chosen(op::Conv(), op::ConvDataGradient(), op::ConvWeightGradient())) split_taps(graph, device);
  drop_dead_nodes(graph);
  absorb_biases(graph);
  fold_norms(graph);
  share_statistics(graph);
  fuse_epilogues(graph, device);
  fuse_relu_gradients(graph);
  defer_corrections(graph);
  if (!chosen(op::Norm(), op::NormStatistics())) attach_norms(graph, device);
  if (!chosen(op::ConvDataGradient(), op::NormGradient())) attach_norm_gradients(graph, device);
  if (!chosen(op::NormTrack())) gather_tracking(graph, device);
  if (!has_memory_to_spare(graph, device)) recompute(graph, smallest_recomputed_bytes);
  drop_dead_nodes(graph);
  make_views(graph, device);
  if (device.is_gpu()) align_rows(graph, device);
}

}  // namespace gyrus
