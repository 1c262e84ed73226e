#pragma once

#include "kernels/call.h"
#include "nn/graph.h"

// From a graph's symbolic nodes and tensors to the calls and operands that kernels take.
namespace gyrus {

// The value that owns a view's memory.
Value& root_of(Tensor tensor);

// The tensor's layout, as its chain of views stands now, without an address.
Operand to_operand(Tensor tensor);

Call to_call(const Node& node, const std::function<Operand(Tensor)>& operand = to_operand);

}  // namespace gyrus
