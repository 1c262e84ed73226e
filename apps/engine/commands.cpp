// The options of the commands that time and check the engine.
#include "apps/command.h"
#include "apps/engine/bench.h"
#include "apps/engine/check.h"
#include "apps/engine/explain.h"

namespace gyrus {
namespace {

void add_workload_options(CommandLine& line, WorkloadOptions& options) {
  line.option("WORKLOAD", options.workload, workload_names())->required();
  line.option("--batch", options.batch, "Samples in a step")->check(between(1, 8192));
  line.option("--size", options.size, "Height and width of the images, after the depth for a 3D network")
      ->type_name("[Dx]HxW");
  line.flag("--infer", options.infer, "The forward pass alone, as in prediction");
}

int bench(CommandLine& line) {
  BenchOptions options;
  add_workload_options(line, options);
  CLI::Option* const steps =
      line.option("--steps", options.steps, "Steps to time; by default five seconds' worth")
          ->check(between(1, 1e9));
  line.option("--op", options.op, "Time and check every implementation of this op, such as conv.wgrad")
      ->excludes(steps);
  line.flag("--json", options.json, "Print JSON");
  return finish(line, options, run_bench);
}

int explain(CommandLine& line) {
  ExplainOptions options;
  add_workload_options(line, options);
  line.option("--steps", options.steps, "Steps to take the median of; 3 by default")->check(between(1, 1000));
  CLI::Option* const json = line.flag("--json", options.json, "Print JSON");
  CLI::Option* const trace =
      line.option("--trace", options.trace, "Also write a trace for Perfetto to this file");
  line.flag("--dot", options.dot, "Print the graph for Graphviz, and run nothing")->excludes(json, trace);
  return finish(line, options, run_explain);
}

int check(CommandLine& line) {
  CheckOptions options;
  line.option("--report", options.report, "The file to attach to a bug report; gyrus-check.txt by default");
  return finish(line, options, run_check);
}

constexpr Command kCommands[] = {
    {"bench", "Time training steps, or the forward pass", "multiscale --batch 32", bench},
    {"explain", "Show a training step kernel by kernel, with its times",
     "compact --batch 2 --trace step.json", explain},
    {"check", "Test the GPU against the CPU, and write a file for a bug report", "--device cuda", check},
};

}  // namespace

std::span<const Command> engine_commands() { return kCommands; }

}  // namespace gyrus
