#pragma once

#include "models/network.h"
#include "models/onnx/onnx_file.h"

namespace gyrus::onnx {

// What each side of the network's images must be a multiple of.
op::PerAxis<1> size_multiple(const Network& network);

// Records the forward pass of any network, and gives each node its ONNX form. The input is "images", (N, C,
// [D,] H, W), and the outputs are "logits" and, if they were trained, "flip_logits". Only C is fixed.
// Refuses a network with an op that has no ONNX form, and names the op.
Model translate(const Network& network, const Arrays& arrays);

}  // namespace gyrus::onnx
