// A plugin whose matrix products each make one mistake, and ask to be preferred to all others.
#include <gyrus/cpu_kernels.h>

namespace {

using namespace gyrus;

// x (rows, in), weights (out, in) -> y (rows, out), for the first `rows` rows and `terms` terms of each sum.
void multiply(const Call& call, int rows, int terms) {
  const Operand &x = call.inputs[0], &weights = call.inputs[1], &y = call.outputs[0];
  for (int i = 0; i < rows * y.shape.c; ++i) {
    const float* row = x.as<float>() + i / y.shape.c * x.shape.c;
    const float* column = weights.as<float>() + i % y.shape.c * x.shape.c;
    y.as<float>()[i] = 0;
    for (int c = 0; c < terms; ++c) y.as<float>()[i] += row[c] * column[c];
  }
}

void drop_a_term(const Call& call) {
  multiply(call, call.inputs[0].shape.pixels(), call.inputs[0].shape.c - 1);
}
void drop_a_row(const Call& call) {
  multiply(call, call.inputs[0].shape.pixels() - 1, call.inputs[0].shape.c);
}
void overrun(const Call& call) {
  multiply(call, call.inputs[0].shape.pixels(), call.inputs[0].shape.c);
  call.outputs[0].as<float>()[call.outputs[0].shape.size()] = 1;
}

template <void (*kRun)(const Call&)>
bool add(std::string_view name) {
  return cpu::Kernels::add(
      {.op = op::Linear::kName,
       .name = name,
       .accepts = [](const Call& call) { return !call.has_epilogue() && call.is_dense(); },
       .prepare = [](const Call&, cpu::Context&) { return Kernel{kRun}; },
       .priority = 100});
}

const bool registered = add<drop_a_term>("short") && add<drop_a_row>("lazy") && add<overrun>("stray");

}  // namespace
