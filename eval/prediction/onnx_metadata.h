#pragma once

#include "models/network.h"
#include "models/onnx/onnx_file.h"

namespace gyrus {

// What another program needs, beside the network, to predict as Gyrus does. Each value is JSON.
// examples/onnx_predict.py shows what to do with them.
onnx::Metadata onnx_metadata(const Network& network);

}  // namespace gyrus
