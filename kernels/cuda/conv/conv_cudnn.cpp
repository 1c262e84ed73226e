#include <algorithm>
#include <span>

#include "kernels/cuda/conv/addend.h"
#include "kernels/cuda/conv/conv_plan.h"
#include "kernels/cuda/conv/conv_vectors.h"
#include "kernels/ops.h"

namespace gyrus::cuda {
namespace {

using enum ConvProblem::Slot;

// The workspace starts with room for these operands. The engine's own part follows.
constexpr ConvProblem::Slot kStaged[] = {kBias, kAddend, kScale, kShift, kSums, kSquares};
std::size_t room_for(const Operand& operand) { return round_up<std::size_t>(operand.bytes(), 256); }

void run(const ConvPlan& plan, const Call& call, const Queue& queue) {
  ConvProblem problem = problem_of(call);
  auto& operands = problem.operands;
  auto* workspace = static_cast<std::byte*>(call.workspace);
  for (const auto slot : kStaged) {
    operands[slot].data = workspace;
    workspace += room_for(operands[slot]);
  }

  if (call.fused.bias && call.fused.bias.type != operands[kBias].type) {
    round_bias(call, operands[kBias], queue);
  } else {
    operands[kBias] = call.fused.bias;
  }
  // The graph API does not promise that an output may overwrite an input.
  if (call.fused.addend && call.fused.addend.data == call.outputs[0].data) {
    copy_addend(call, operands[kAddend].data, queue.stream);
  } else {
    operands[kAddend] = call.fused.addend;
  }
  if (call.fused.input_moments) make_scale_and_shift(call, operands[kScale], operands[kShift], queue);
  plan.execute(problem, workspace, queue.cudnn);
  if (call.fused.output_moments) finish_moments(call, operands[kSums], operands[kSquares], queue);
}

std::string name_of(const ConvEngine& engine) {
  return engine.name + (engine.has_tensor_cores ? " (tensor cores)" : "");
}

template <Stream kStream>
Kernel prepare(const Call& call, Context& context) {
  // No note says so, but the sums of the engines that normalise vary from run to run.
  if (context.deterministic && call.has_norm()) throw NoEngine("cuDNN's normalisation is not deterministic");
  ConvProblem problem = problem_of(call);
  problem.deterministic = context.deterministic;
  std::size_t staged_bytes = 0;
  for (const auto slot : kStaged) staged_bytes += room_for(problem.operands[slot]);

  const auto to_kernel = [staged_bytes, queue = context.queue(kStream)](const ConvEngine& engine) {
    const std::optional<ConvPlan> plan = engine.build();
    if (!plan) return std::optional<Kernel>();
    return std::optional(Kernel{[plan = *plan, queue](const Call& bound) { run(plan, bound, queue); },
                                staged_bytes + plan->workspace_bytes, name_of(engine), kStream});
  };
  const std::vector<ConvEngine>& engines = context.planner->engines(problem);
  // The planner keeps its engines for as long as the device lasts.
  for (const ConvEngine& engine : std::span(engines).subspan(1))
    context.other_engines.push_back({name_of(engine), [to_kernel, &engine] { return to_kernel(engine); }});
  return to_kernel(engines.front()).value();
}

bool fills_whole_vectors(const Operand& operand) {
  return (operand.offset | operand.shape.c | operand.pitch) * size_of(operand.type) % kCudnnAlignment == 0;
}

// The limits of cuDNN's engines that normalise.
bool can_normalise(const Call& call) {
  const auto fits = [](const Operand& operand) {
    return operand.type == DType::kF16 && operand.is_dense() && fills_whole_vectors(operand);
  };
  return as_convolution(call).value().is_2d() && !call.has_epilogue() &&
         std::ranges::all_of(call.inputs, fits) && fits(call.outputs[0]);
}

// A dense operand starts where its buffer does. Of a wider buffer, cuDNN gets only whole aligned vectors.
bool accepts(const Call& call) {
  const auto is_aligned = [](const Operand& operand) {
    return operand.is_dense() || fills_whole_vectors(operand);
  };
  if (call.has_norm()) return can_normalise(call);
  return std::ranges::all_of(call.operands(), is_aligned) && addend_is_movable(call);
}

// No precompiled engine gives a gradient an epilogue.
bool accepts_gradient(const Call& call) {
  return accepts(call) && !call.has_epilogue() && !call.fused.output_moments;
}

bool add(std::string_view op, bool (*takes)(const Call&), Kernel (*make)(const Call&, Context&)) {
  const bool normalises = op != op::ConvDataGradient::kName;
  return Kernels::add({.op = op,
                       .name = "cudnn",
                       .accepts = takes,
                       .prepare = make,
                       .normalises = normalises,
                       .is_3d = true});
}

const bool registered = add(op::Conv::kName, accepts, prepare<Stream::kMain>) &&
                        add(op::ConvDataGradient::kName, accepts_gradient, prepare<Stream::kMain>) &&
                        add(op::ConvWeightGradient::kName, accepts_gradient, prepare<Stream::kSide>);

}  // namespace
}  // namespace gyrus::cuda
