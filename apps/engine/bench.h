#pragma once

#include "apps/engine/product_options.h"
#include "apps/engine/workload_options.h"

namespace gyrus {

struct BenchOptions : WorkloadOptions {
  int steps = 0;           // 0: about five seconds' worth
  std::string op;          // to time its implementations, instead of whole steps
  ProductOptions product;  // one call of that op, instead of a workload's
};

int run_bench(const BenchOptions& options);
int run_bench_op(const BenchOptions& options);
int run_bench_shape(const BenchOptions& options);

}  // namespace gyrus
