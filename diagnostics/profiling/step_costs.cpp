#include "diagnostics/profiling/step_costs.h"

#include <algorithm>
#include <map>

#include "kernels/fused_ops.h"
#include "kernels/logit_ops.h"
#include "nn/lowering.h"

namespace gyrus {
namespace {

// A part of the arena, and the steps between which it is in use.
struct Lifetime {
  std::size_t offset, bytes, first, last;
};

std::vector<Lifetime> lifetimes_by_offset(const Program& program) {
  const std::span<const Step> steps = program.steps();
  std::map<int, Lifetime> values;
  std::vector<Lifetime> all;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const auto end = static_cast<std::size_t>(program.plan().ends[i]);
    all.push_back({program.plan().workspace_offsets[i], steps[i].kernel.workspace_bytes, i, end});
    for (const auto& tensors : {steps[i].node->reads(), steps[i].node->writes()}) {
      for (const Tensor tensor : tensors) {
        Value& root = root_of(tensor);
        if (root.external != nullptr) continue;
        const bool lasts = root.is_exposed || root.is_constant;
        const Lifetime opening{program.plan().value_offsets[root.id], to_operand(Tensor(root)).bytes(),
                               lasts ? 0 : i};
        Lifetime& lifetime = values.emplace(root.id, opening).first->second;
        lifetime.last = std::max(lifetime.last, lasts ? steps.size() : end);
      }
    }
  }
  for (const auto& value : values) all.push_back(value.second);
  std::ranges::sort(all, {}, &Lifetime::offset);
  return all;
}

}  // namespace

bool updates(const Node& node, Tensor output) {
  if (output.value().external == nullptr) return false;
  const bool is_struct = output.type() == DType::kU8;
  return is_struct || node.is<op::NormTrack>() || node.is<op::NormTrackAll>() || node.is<op::Restore>() ||
         node.is<op::AddLogits>() || node.is<op::MeanLogits>() ||
         (node.is<op::Adam>() && output.type() == DType::kF32);
}

Cost cost_of(const Node& node) {
  std::size_t bytes = 0;
  for (const Tensor input : node.reads()) {
    const bool reads_a_slice =
        node.is<op::NormCorrect>() && input == node.inputs[2];  // as wide as its output
    bytes += to_operand(reads_a_slice ? node.outputs[0] : input).bytes();
  }
  for (const Tensor output : node.writes())
    bytes += to_operand(output).bytes() * (updates(node, output) ? 2 : 1);
  return {1, node.rules.flops, static_cast<double>(bytes)};
}

Cost totals_of(const Program& program) {
  Cost total;
  for (const Step& step : program.steps()) total += cost_of(*step.node);
  return total;
}

std::vector<std::size_t> live_bytes(const Program& program) {
  const std::vector<Lifetime> lifetimes = lifetimes_by_offset(program);
  std::vector<std::size_t> live(program.steps().size());
  for (std::size_t step = 0; step < live.size(); ++step) {
    std::size_t counted_to = 0;  // an output that overwrites its input counts once
    for (const Lifetime& lifetime : lifetimes) {
      const std::size_t end = lifetime.offset + lifetime.bytes;
      if (step < lifetime.first || step > lifetime.last || end <= counted_to) continue;
      live[step] += end - std::max(counted_to, lifetime.offset);
      counted_to = end;
    }
  }
  return live;
}

}  // namespace gyrus
