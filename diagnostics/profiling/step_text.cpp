#include "diagnostics/profiling/step_text.h"

#include <algorithm>

#include "kernels/fused_ops.h"
#include "nn/lowering.h"

namespace gyrus {
namespace {

void append(std::string& text, std::string_view word, bool applies = true) {
  if (applies && !word.empty()) text.append(text.empty() ? "" : " ").append(word);
}

std::string name_of(Activation activation) { return activation == Activation::kLeakyRelu ? "leaky" : "relu"; }

std::string shape_text(Tensor tensor) {
  const Operand operand = to_operand(tensor);
  const Shape& shape = operand.shape;
  const std::string depth = shape.d > 1 ? fmt::format("{}x", shape.d) : "";
  return fmt::format("{}x{}{}x{}x{}{}", shape.n, depth, shape.h, shape.w, shape.c,
                     operand.is_dense() ? "" : fmt::format("/{}", operand.pitch));
}

// After the first, per-channel operands and the optimiser's state would only add noise.
std::string shapes_text(const std::vector<Tensor>& tensors) {
  std::string text;
  for (const Tensor tensor : tensors) {
    if (!tensor) continue;
    const bool is_minor = op::is_per_channel(tensor.shape());
    if (is_minor && !text.empty()) continue;
    append(text, shape_text(tensor));
  }
  return text;
}

// The node's settings, if it is one of these ops.
template <class Settings, class... Ops>
const Settings* settings_of(const Node& node) {
  const Settings* found = nullptr;
  ((found = node.is<Ops>() ? &node.as<Ops>() : found), ...);
  return found;
}

std::string geometry_text(const Node& node) {
  std::string text;
  if (const auto* conv = settings_of<op::ConvGeometry, op::Conv, op::ConvDataGradient, op::ConvWeightGradient,
                                     op::ConvNormGradient>(node)) {
    append(text, "s" + to_string(conv->stride), !conv->stride.is_unset());
    append(text, "d" + to_string(conv->dilation), !conv->dilation.is_unset());
    append(text, "p" + to_string(conv->padding), !conv->padding.is_unset());
  }
  if (const auto* pool = settings_of<op::PoolWindow, op::MaxPool, op::MaxPoolGradient, op::AveragePool,
                                     op::AveragePoolGradient>(node)) {
    append(text, fmt::format("w{}x{} s{}", pool->height, pool->width, pool->stride));
  }
  if (const auto* axis = settings_of<op::TapAxis, op::SumTaps, op::SpreadTaps>(node)) {
    append(text, axis->down ? "down" : "across");
    append(text, fmt::format("d{}", axis->dilation), axis->dilation != 1);
    append(text, "replicate", axis->replicates);
  }
  return text;
}

bool share_channels(Tensor a, Tensor b) {
  const Operand one = to_operand(a), other = to_operand(b);
  return &root_of(a) == &root_of(b) && one.offset < other.offset + other.shape.c &&
         other.offset < one.offset + one.shape.c;
}

}  // namespace

CallText describe(const Node& node) {
  CallText text{std::string(node.op), shapes_text(node.inputs)};
  append(text.shapes, "-> " + shapes_text(node.outputs));
  append(text.shapes, geometry_text(node));
  append(text.fused, "norm_in", bool(node.fused.input_moments));
  if (const auto* norm = settings_of<op::NormGradient, op::NormGradient, op::ConvNormGradient>(node)) {
    append(text.fused, name_of(norm->activation) + ".bwd", norm->has_activation());
    append(text.fused, "deferred", bool(node.outputs[op::NormGradient::kDeferredOut]));
  }
  append(text.fused, "bias", bool(node.fused.bias));
  append(text.fused, "add", bool(node.fused.addend));
  append(text.fused, name_of(node.fused.activation), node.fused.has_activation());
  append(text.fused, "stats", bool(node.fused.output_moments));
  return text;
}

std::string dot_graph(const Program& program) {
  std::string text =
      "digraph step {\n  node [shape=box, fontname=sans];\n  edge [fontname=sans, fontsize=9];\n";
  std::vector<std::pair<std::size_t, Tensor>> written;
  for (std::size_t step = 0; step < program.steps().size(); ++step) {
    const Node& node = *program.steps()[step].node;
    const CallText call = describe(node);
    text += fmt::format("  s{0} [label=\"{0} {1}{2}\\n{3}\\n{4}\"];\n", step, call.op,
                        call.fused.empty() ? "" : " + " + call.fused, call.shapes,
                        implementation_of(program.steps()[step].kernel));
    const std::vector<Tensor> reads = node.reads();
    for (const auto& source : written) {
      if (std::ranges::any_of(reads, [&](Tensor read) { return share_channels(read, source.second); }))
        text += fmt::format("  s{} -> s{} [label=\"{}\"];\n", source.first, step, shape_text(source.second));
    }
    for (const Tensor output : node.writes()) written.emplace_back(step, output);
  }
  return text + "}\n";
}

}  // namespace gyrus
