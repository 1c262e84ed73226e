#pragma once

#include "apps/engine/workload_options.h"
#include "base/files.h"

namespace gyrus {

struct ExplainOptions : WorkloadOptions {
  int steps = 3;
  bool dot = false;
  Path trace;
};

int run_explain(const ExplainOptions& options);

}  // namespace gyrus
