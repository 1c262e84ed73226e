// Runs a fused convolution or linear layer as the separate kernels that it stands for, with the tensors
// between them in the workspace. It is the reference for our own fused kernels, and takes their place where
// it is faster.

#include "kernels/cuda/context.h"
#include "kernels/cuda/conv/own_shapes.h"

namespace gyrus::cuda {
namespace {

// A dense tensor at the start of the workspace.
Operand between(const Call& call, const Operand& like) {
  return {like.type, like.shape, like.shape.c, 0, call.workspace};
}

std::vector<Call> parts_of_product(const Call& call) {
  std::vector<Call> parts;
  Call product{call.op,
               call.settings,
               call.inputs,
               call.outputs,
               {.bias = call.fused.bias, .addend = call.fused.addend, .activation = call.fused.activation}};
  if (call.fused.input_moments) {
    product.inputs[0] = between(call, call.inputs[0]);
    parts.push_back(
        {.op = op::Norm::kName,
         .settings = op::Norm(),
         .inputs = {call.inputs[0], call.fused.input_moments, call.fused.input_gamma, call.fused.input_beta},
         .outputs = {product.inputs[0]},
         .fused = {.activation = call.fused.input_activation}});
  }
  parts.push_back(product);
  if (call.fused.output_moments)
    parts.push_back({op::NormStatistics::kName,
                     op::NormStatistics{call.fused.epsilon},
                     {call.outputs[0]},
                     {call.fused.output_moments}});
  return parts;
}

std::vector<Call> parts_of_gradient(const Call& call) {
  using Op = op::ConvNormGradient;
  const Operand arriving = between(call, call.inputs[0]), &addend = call.inputs[Op::kConvAddend];
  std::vector<Call> parts{{op::ConvDataGradient::kName,
                           op::ConvDataGradient{call.as<Op>()},
                           {call.inputs[op::NormGradient::kDy], call.inputs[Op::kWeights]},
                           {arriving}}};
  if (addend) parts.push_back({op::Add::kName, op::Add(), {arriving, addend}, {arriving}});
  Call& norm = parts.emplace_back(call);
  norm.op = op::NormGradient::kName;
  norm.settings = op::NormGradient(call.as<Op>());
  norm.inputs.resize(Op::kWeights);
  norm.inputs[op::NormGradient::kDy] = arriving;
  return parts;
}

std::vector<Call> parts_of(const Call& call) {
  return call.op == op::ConvNormGradient::kName ? parts_of_gradient(call) : parts_of_product(call);
}

Kernel prepare(const Call& call, Context& context) {
  const bool is_for_weights =
      call.op == op::ConvWeightGradient::kName || call.op == op::LinearWeightGradient::kName;
  const Stream stream = is_for_weights ? Stream::kSide : Stream::kMain;
  const bool stages_input = call.fused.input_moments || call.op == op::ConvNormGradient::kName;
  const std::size_t staged_bytes = stages_input ? round_up<std::size_t>(call.inputs[0].bytes(), 256) : 0;
  Context on_side = context;
  on_side.main = context.side;

  std::vector<Kernel> kernels;
  std::size_t own_bytes = 0;
  for (const Call& part : parts_of(call)) {
    Kernel& kernel = kernels.emplace_back(context.prepare_part(part));
    if (kernel.stream != stream)
      kernel =
          Kernels::prepare(part, on_side, {.chosen = {{std::string(part.op), implementation_of(kernel)}}});
    own_bytes = std::max(own_bytes, kernel.workspace_bytes);
  }
  const auto run = [kernels, staged_bytes](const Call& bound) {
    std::vector<Call> parts = parts_of(bound);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i].workspace = static_cast<std::byte*>(bound.workspace) + staged_bytes;
      kernels[i].run(parts[i]);
    }
  };
  return {run, staged_bytes + own_bytes, {}, stream};
}

bool is_fused(const Call& call) {
  return (call.has_norm() || call.op == op::ConvNormGradient::kName) && suits_mma(call);
}
bool is_fused_linear(const Call& call) { return call.has_norm() && is_narrow_linear(call); }

const bool registered =
    Kernels::add({op::Conv::kName, "unfused", is_fused, prepare, 1, true}) &&
    Kernels::add({op::ConvWeightGradient::kName, "unfused", is_fused, prepare, 1, true}) &&
    Kernels::add({op::ConvNormGradient::kName, "unfused", is_fused, prepare, 1}) &&
    Kernels::add({op::Linear::kName, "unfused", is_fused_linear, prepare, 1, true}) &&
    Kernels::add({op::LinearWeightGradient::kName, "unfused", is_fused_linear, prepare, 1, true});

}  // namespace
}  // namespace gyrus::cuda
