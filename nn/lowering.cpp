#include "nn/lowering.h"

namespace gyrus {

Value& root_of(Tensor tensor) {
  Value* value = &tensor.value();
  while (value->parent != nullptr) value = value->parent;
  return *value;
}

Operand to_operand(Tensor tensor) {
  Operand operand{tensor.type(), tensor.shape(), root_of(tensor).shape.c};
  for (const Value* view = &tensor.value(); view != nullptr; view = view->parent)
    operand.offset += view->first_channel;
  return operand;
}

Call to_call(const Node& node, const std::function<Operand(Tensor)>& operand) {
  const auto lower = [&](Tensor tensor) { return tensor ? operand(tensor) : Operand(); };
  Call call{.op = node.op, .settings = node.settings, .fused = node.fused.converted(lower)};
  for (const Tensor input : node.inputs) call.inputs.push_back(lower(input));
  for (const Tensor output : node.outputs) call.outputs.push_back(lower(output));
  return call;
}

}  // namespace gyrus
