#include <gyrus/cpu_kernels.h>

#include "swish.h"

namespace example {
namespace {

using namespace gyrus;

void forward(const Call& call) {
  const Swish op = call.as<Swish>();
  const float* x = call.inputs[0].as<float>();
  float* y = call.outputs[0].as<float>();
  for (std::int64_t i = 0; i < call.outputs[0].shape.size(); ++i) y[i] = op(x[i]);
}

void backward(const Call& call) {
  const SwishGradient op = call.as<SwishGradient>();
  const float *x = call.inputs[0].as<float>(), *dy = call.inputs[1].as<float>();
  float* dx = call.outputs[0].as<float>();
  for (std::int64_t i = 0; i < call.outputs[0].shape.size(); ++i) dx[i] = op(x[i], dy[i]);
}

// Called once, when shapes are known but addresses are not. The kernel that it returns runs at every step.
template <void (*kRun)(const Call&)>
Kernel prepare(const Call&, cpu::Context&) {
  return {.run = kRun};
}

const bool registered = cpu::Kernels::add({Swish::kName, "loop", is_plain, prepare<forward>}) &&
                        cpu::Kernels::add({SwishGradient::kName, "loop", is_plain, prepare<backward>});

}  // namespace
}  // namespace example
