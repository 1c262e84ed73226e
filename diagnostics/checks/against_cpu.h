#pragma once

#include "diagnostics/checks/op_case.h"

namespace gyrus {

struct Agreement {
  double error = 0;  // the worst relative_error, which is to stay under tolerance(precision)
  int left_out = 0;  // results that are lost in the precision's rounding, on the CPU too
};

// One case on a device, fused and not, with the CPU's results as the truth.
Agreement compare_with_cpu(const OpCase& op_case, Device& device, DType precision);

}  // namespace gyrus
