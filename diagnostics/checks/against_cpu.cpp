#include "diagnostics/checks/against_cpu.h"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/cpu_device.h"

namespace gyrus {
namespace {

using Results = std::vector<std::vector<float>>;

// A GPU launches a program's first run kernel by kernel, and replays a CUDA graph from the second on.
Results second_run(CaseRun&& run) {
  run.run();
  return run.run();
}

}  // namespace

// Rounding between kernels moves a result far where a value crosses a ReLU's kink, or where terms cancel.
// So in 16 bits the CPU also imitates that rounding. A result may agree with either of the CPU's, and it is
// left out if it agrees with neither while the two disagree with each other.
Agreement compare_with_cpu(const OpCase& op_case, Device& device, DType precision) {
  const auto cpu = cpu::open_device();
  const Results exact = second_run(CaseRun(op_case, *cpu, DType::kF32, Fusion::kOff));
  Agreement agreement;
  for (const Fusion fusion : {Fusion::kOn, Fusion::kOff}) {
    const Results actual = second_run(CaseRun(op_case, device, precision, fusion));
    const Results imitated =
        precision == DType::kF32
            ? exact
            : second_run(CaseRun(op_case, *cpu, precision, fusion, CaseRun::Arithmetic::kImitated));
    for (std::size_t i = 0; i < exact.size(); ++i) {
      const double error =
          std::min(relative_error(actual[i], exact[i]), relative_error(actual[i], imitated[i]));
      const bool is_lost = relative_error(imitated[i], exact[i]) >= tolerance(precision);
      if (is_lost && error >= tolerance(precision) && std::isfinite(error)) {
        ++agreement.left_out;
      } else {
        agreement.error = std::max(agreement.error, error);
      }
    }
  }
  return agreement;
}

}  // namespace gyrus
