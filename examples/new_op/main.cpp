// Checks the new op's gradient against finite differences. Usage: new_op [cpu|cuda]
#include <gyrus/checks.h>

#include "swish.h"

using namespace gyrus;

int main(int argc, char** argv) try {
  const auto device = open_device(argc > 1 ? argv[1] : "cpu");

  // A case differentiates a random weighted sum of the op's outputs.
  const OpCase swish{
      "swish", [](CaseRun& run) { run.differentiate(example::swish(run.variable({2, 3, 4, 5}), 1.5F)); }};
  CaseRun run(swish, *device, DType::kF32, Fusion::kOn);
  const std::vector<float> by_autograd = run.run().back();

  constexpr float kStep = 0.01F;
  std::vector<float> by_differences;
  for (float& x : run.variables()[0].values) {
    const float original = x;
    x = original + kStep;
    const double above = run.objective();
    x = original - kStep;
    by_differences.push_back(static_cast<float>((above - run.objective()) / (2 * kStep)));
    x = original;
  }

  const double error = relative_error(by_autograd, by_differences);
  fmt::print("{}\nThe gradient is within {:.1e} of central differences.\n", device->description(), error);
  return error < 1e-3 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
