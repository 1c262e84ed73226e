#include "kernels/cuda/conv/conv_problem.h"

namespace gyrus::cuda {

using enum ConvProblem::Slot;

op::ConvGeometry ConvProblem::geometry() const {
  if (op == op::Conv::kName) return std::any_cast<op::Conv>(settings);
  if (op == op::ConvDataGradient::kName) return std::any_cast<op::ConvDataGradient>(settings);
  return std::any_cast<op::ConvWeightGradient>(settings);
}

bool ConvProblem::mixes_slices() const {
  const Operand& weights = operands[op == op::ConvWeightGradient::kName ? kOutput : kSecond];
  return weights.shape.d > 1 || geometry().stride.d > 1 || geometry().padding.d > 0;
}

std::string signature(const ConvProblem& problem) {
  constexpr std::string_view kSlotNames[kSlotCount] = {"of",    "and",   "to",   "bias",   "addend",
                                                       "scale", "shift", "sums", "squares"};
  std::string text =
      fmt::format("{}{}{} in {}, {}", problem.deterministic ? "deterministic " : "", problem.op,
                  problem.relu ? "+relu" : "", name_of(problem.precision()), to_string(problem.geometry()));
  for (int slot = 0; slot < ConvProblem::kSlotCount; ++slot) {
    if (const Operand& operand = problem.operands[slot])
      text += fmt::format(", {} {} in {}", kSlotNames[slot], to_string(operand.shape), operand.pitch);
  }
  return text;
}

ConvProblem problem_of(const Call& call) {
  ConvProblem problem{
      call.op, call.settings, {call.inputs[0], call.inputs[1], call.outputs[0]}, call.fused.has_activation()};
  const auto per_channel = [](const Operand& of, DType type) {
    return Operand{type, vector_shape(of.shape.c), of.shape.c};
  };
  auto& operands = problem.operands;
  operands[kAddend] = call.fused.addend;
  // cuDNN's precompiled engines take these only in the type of the output.
  operands[kBias] = per_channel(call.fused.bias, problem.precision());
  operands[kScale] = operands[kShift] = per_channel(call.fused.input_gamma, problem.precision());
  // No forward engine normalises without also summing, so the sums are made even if nobody wants them.
  if (call.has_norm() && call.op == op::Conv::kName)
    operands[kSums] = operands[kSquares] = per_channel(call.outputs[0], DType::kF32);
  return problem;
}

}  // namespace gyrus::cuda
