#include "optim/loss_scaling.h"

#include "kernels/optimiser_ops.h"

namespace gyrus {
namespace {

bool needs_scaling(const Graph& graph) { return graph.precision() == DType::kF16; }

// The forward pass updates the running statistics before it is known whether the step will be skipped. So
// they are copied at its start, and restored after an overflow.
void take_back_statistics(Tensor step_state, const ParameterStore& store) {
  Graph& graph = step_state.graph();
  const auto length = static_cast<int>(store.list().buffer_length(Role::kStatistic));
  if (length == 0) return;
  const auto statistics = [&] {
    return graph.external(store.master(Role::kStatistic), vector_shape(length), DType::kF32);
  };
  const Tensor before = graph.tensor(vector_shape(length), DType::kF32);
  graph.insert_before(graph.nodes().front(),
                      [&] { graph.record(op::Restore{}, {statistics(), Tensor()}, {before}); });
  graph.record(op::Restore{}, {before, step_state}, {statistics()});
}

}  // namespace

void scale_gradients(const Loss& loss, Tensor step_state) {
  Graph& graph = step_state.graph();
  if (!needs_scaling(graph)) return;
  for (const Seed& seed : loss.seeds) {
    Node* const node = graph.producer(seed.gradient);
    if (node == nullptr || (node->inputs.back() && node->inputs.back() != step_state))
      throw Error("fp16 needs every loss to be an op whose last input is left free for the loss scale");
    node->inputs.back() = step_state;
  }
}

void skip_on_overflow(std::span<const Tensor> gradients, Tensor step_state, const ParameterStore& store) {
  Graph& graph = step_state.graph();
  if (!needs_scaling(graph)) return;
  for (const Tensor flat : gradients) graph.record(op::FindOverflow{}, {flat}, {step_state});
  // A node that read nothing would be taken for a constant, and run first.
  graph.record(op::AdjustScale{}, {step_state}, {step_state});
  take_back_statistics(step_state, store);
}

}  // namespace gyrus
