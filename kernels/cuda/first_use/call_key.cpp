#include "kernels/cuda/first_use/call_key.h"

#include "kernels/conv_call.h"

namespace gyrus::cuda {
namespace {

template <class Op>
const Op* settings_of(const Call& call) {
  return std::any_cast<Op>(&call.settings);
}

std::string text_of(const op::ConvGeometry& geometry) { return ", " + to_string(geometry); }

std::string text_of(const op::NormGradient& gradient) {
  return gradient.has_activation() ? ", through a ReLU" : "";
}

// An op that has rival kernels needs a line here, or they are tried anew for every call.
std::optional<std::string> settings_text(const Call& call) {
  if (const auto geometry = product_geometry(call)) return text_of(*geometry);
  if (const auto* statistics = settings_of<op::NormStatistics>(call))
    return fmt::format(", epsilon {}", statistics->epsilon);
  if (const auto* gradient = settings_of<op::NormGradient>(call)) return text_of(*gradient);
  if (const auto* fused = settings_of<op::ConvNormGradient>(call))
    return text_of(op::ConvGeometry(*fused)) + text_of(op::NormGradient(*fused));
  if (settings_of<op::Norm>(call) != nullptr) return "";
  return std::nullopt;
}

std::string text_of(const Operand& operand) {
  if (!operand) return " -";
  const std::string view =
      operand.is_dense() ? "" : fmt::format(" at {} of {}", operand.offset, operand.pitch);
  return fmt::format(" {}{}", to_string(operand.shape), view);
}

}  // namespace

std::optional<op::ConvGeometry> product_geometry(const Call& call) {
  const std::optional<ConvCall> conv = as_convolution(call);
  return conv && call.op != op::ConvNormGradient::kName ? std::optional(conv->geometry) : std::nullopt;
}

CallKey key_of(const Call& call) {
  std::string text = fmt::format("{} in {} of", call.op, name_of(call.precision()));
  for (const Operand& input : call.inputs) text += text_of(input);
  text += " to";
  for (const Operand& output : call.outputs) text += text_of(output);
  if (call.fused.input_moments) text += ", input normalised";
  if (call.fused.bias) text += ", bias";
  if (call.fused.addend) text += ", addend" + text_of(call.fused.addend);
  if (call.fused.has_activation()) text += ", ReLU";
  if (call.fused.output_moments) text += fmt::format(", moments with epsilon {}", call.fused.epsilon);
  const std::optional<std::string> settings = settings_text(call);
  return {text + settings.value_or(""), settings.has_value()};
}

}  // namespace gyrus::cuda
