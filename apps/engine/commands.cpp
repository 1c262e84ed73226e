// The options of the commands that time and check the engine.
#include "apps/command.h"
#include "apps/engine/bench.h"
#include "apps/engine/check.h"
#include "apps/engine/explain.h"

namespace gyrus {
namespace {

// Returns the option WORKLOAD, which the others need.
CLI::Option* add_workload_options(CommandLine& line, WorkloadOptions& options) {
  CLI::Option* const workload =
      line.option("WORKLOAD", options.workload,
                  "A model file, a run's folder, built-in:glioma, or one of " + workload_names());
  line.option("--batch", options.batch, "Samples in a step")->check(between(1, 8192))->needs(workload);
  line.option("--size", options.size, "Height and width of the images, after the depth for a 3D network")
      ->type_name("[Dx]HxW")
      ->needs(workload);
  line.flag("--infer", options.infer, "The forward pass alone, as in prediction")->needs(workload);
  return workload;
}

// Returns the option --shape, which the others need.
CLI::Option* add_product_options(CommandLine& line, ProductOptions& options) {
  line.group("One convolution or matrix product, in place of a workload");
  CLI::Option* const shape =
      line.option("--shape", options.shape, "The forward pass's input; rows,columns for a linear op")
          ->type_name("N,[D,]H,W,C");
  const auto add = [&](const char* name, std::string& value, const char* form, const char* help) {
    return line.option(name, value, help)->type_name(form)->needs(shape);
  };
  shape->needs(
      add("--filters", options.filters, "K,[T,]R,S", "Their number and sides; K alone for a linear op"));
  add("--stride", options.stride, "N", "One number, or one for each axis; 1 by default");
  add("--dilation", options.dilation, "N", "Likewise");
  add("--padding", options.padding, "N", "Likewise, but dilation * (side - 1) / 2 by default");
  return shape;
}

int bench(CommandLine& line) {
  BenchOptions options;
  CLI::Option* const workload = add_workload_options(line, options);
  CLI::Option* const steps =
      line.option("--steps", options.steps, "Steps to time; by default five seconds' worth")
          ->check(between(1, 1e9));
  CLI::Option* const op =
      line.option("--op", options.op, "Time and check every implementation of this op, such as conv.wgrad")
          ->excludes(steps);
  line.flag("--json", options.json, "Print JSON");
  add_product_options(line, options.product)->needs(op)->excludes(workload);
  return finish(line, options, run_bench);
}

int explain(CommandLine& line) {
  ExplainOptions options;
  add_workload_options(line, options)->required();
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
    {"bench", "Time training steps, the forward pass, or one op's kernels", "multiscale --batch 32", bench},
    {"explain", "Show a training step kernel by kernel, with its times",
     "compact --batch 2 --trace step.json", explain},
    {"check", "Test the GPU against the CPU, and write a file for a bug report", "--device cuda", check},
};

}  // namespace

std::span<const Command> engine_commands() { return kCommands; }

}  // namespace gyrus
