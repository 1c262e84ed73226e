#include "apps/engine/bench.h"

#include <cmath>

#include "base/json_file.h"
#include "base/stopwatch.h"
#include "eval/scoring/statistics.h"

namespace gyrus {

int run_bench(const BenchOptions& options) {
  if (!options.product.shape.empty()) return run_bench_shape(options);
  if (options.workload.empty()) {
    throw InputError("name what to time: a model, --op with --shape and --filters, or one of {}",
                     workload_names());
  }
  if (!options.op.empty()) return run_bench_op(options);
  const ChosenWorkload chosen(options);
  const auto run = chosen.start_checked();
  const auto time_one = [&] {
    const Stopwatch clock;
    run->run();
    chosen.compute.device->synchronize();
    return clock.seconds();
  };
  time_one();  // touches the memory, and captures the graph on a GPU
  time_one();

  std::vector<double> times;
  const Stopwatch clock;
  while (options.steps > 0 ? std::ssize(times) < options.steps : times.size() < 5 || clock.seconds() < 5)
    times.push_back(time_one());
  const float result = run->result();
  const char* const result_name = options.infer ? "mean_logit" : "loss";
  if (!std::isfinite(result))
    throw Error("{}: the {} is {}, so the timing means nothing", options.workload, result_name, result);

  const double seconds = quantile(times, 0.5);
  double flops = 0;  // that the result needs, and so without those spent on saving memory
  for (const Step& planned : run->program().steps())
    flops += planned.node->is_recomputed ? 0 : planned.node->rules.flops;
  if (options.json) {
    auto json = chosen.described<OrderedJson>();
    json.update({{"steps", times.size()},
                 {"samples_per_s", chosen.batch / seconds},
                 {"step_ms", seconds * 1e3},
                 {"gflop_per_s", flops / seconds / 1e9},
                 {"kernels", run->program().steps().size()},
                 {"peak_bytes", run->peak_bytes()},
                 {result_name, result}});
    fmt::print("{}", json_text(json));
  } else {
    fmt::print("{}\n{:.1f} samples/s, {:.1f} ms a step (median of {}), {:.0f} GFLOP/s, {} MB\n",
               chosen.heading(), chosen.batch / seconds, seconds * 1e3, times.size(), flops / seconds / 1e9,
               run->peak_bytes() >> 20);
  }
  return 0;
}

}  // namespace gyrus
