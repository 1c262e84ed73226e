#pragma once

#include "apps/engine/workload_options.h"

namespace gyrus {

struct BenchOptions : WorkloadOptions {
  int steps = 0;   // 0: about five seconds' worth
  std::string op;  // to time its implementations, instead of whole steps
};

int run_bench(const BenchOptions& options);
int run_bench_op(const BenchOptions& options);

}  // namespace gyrus
