// `gyrus bench --op`: every implementation of one op on each of a workload's calls of it, or on one shape.
#include <algorithm>

#include "apps/engine/bench.h"
#include "apps/engine/plugins.h"
#include "base/json_file.h"
#include "base/log.h"
#include "base/progress.h"
#include "diagnostics/profiling/call_check.h"
#include "diagnostics/profiling/step_text.h"
#include "diagnostics/profiling/timing.h"
#include "eval/reports/table.h"
#include "kernels/cpu/cpu_device.h"

namespace gyrus {
namespace {

// For each kernel: a workload has many calls to get through.
constexpr double kSecondsInWorkload = 0.05, kSecondsAlone = 0.25;

struct Trial {
  Kernel kernel;
  Verdict verdict;
  double seconds = 0;
};

struct DistinctCall {
  CallText text;
  std::size_t first_step;
  int count = 0;  // in the step as it runs; 0 for a plain form that fusion leaves none of
  Cost cost{};
  std::string reference{};
  std::vector<Trial> trials{};  // the one that a step uses comes first
};

void try_kernels(DistinctCall& distinct, IsolatedCall& call, const std::vector<Kernel>& kernels,
                 double seconds) {
  CallCheck check(call);
  distinct.cost = cost_of(call.node());
  distinct.reference = check.reference();
  for (const Kernel& kernel : kernels) distinct.trials.push_back({kernel, check.judge(kernel)});
  for (Trial& trial : distinct.trials)
    trial.seconds = seconds_per_launch(call.device(), call.launch(trial.kernel), seconds);
}

// Adds the calls that `calls` lacks, and tries them.
void add_calls(std::vector<DistinctCall>& calls, const ChosenWorkload& chosen, const std::string& op,
               Fusion fusion) {
  const auto run = chosen.start(fusion);
  Program& program = run->program();
  const std::size_t known = calls.size();
  for (std::size_t step = 0; step < program.steps().size(); ++step) {
    const CallText text = describe(*program.steps()[step].node);
    if (text.op != op) continue;
    const auto found = std::ranges::find(calls, text, &DistinctCall::text);
    DistinctCall& call = found != calls.end() ? *found : calls.emplace_back(DistinctCall{text, step});
    if (fusion == chosen.compute.fusion) ++call.count;
  }
  if (calls.size() == known) return;

  Stepper stepper = chosen.stepper_for_checks(*run);
  Progress progress(fusion == Fusion::kOn ? "fused calls" : "plain calls", "shapes");
  for (std::size_t i = known; i < calls.size(); ++i) {
    IsolatedCall call = stepper.isolate(calls[i].first_step);
    try_kernels(calls[i], call, call.device().alternatives(call.call()), kSecondsInWorkload);
    progress.update(i + 1 - known, calls.size() - known);
  }
}

std::string_view verdict_text(const Verdict& verdict) {
  if (verdict.passed()) return "ok";
  if (verdict.strayed) return "FAILED: wrote outside its outputs";
  return std::isfinite(verdict.error) ? "FAILED" : "FAILED: NaN, infinite or unwritten";
}

std::ptrdiff_t calls_accepted(const std::vector<DistinctCall>& calls, const std::string& name) {
  const auto is_named = [&](const Trial& trial) { return implementation_of(trial.kernel) == name; };
  return std::ranges::count_if(calls,
                               [&](const auto& call) { return std::ranges::any_of(call.trials, is_named); });
}

// `notes` are lines for below the table.
void print_table(const std::vector<DistinctCall>& calls, const std::string& notes, const Roofline& roofline) {
  Table table({"Shapes", "Fused", "Calls", "Kernel", "ms", "GFLOP/s", "GB/s", "Roof %", "Error", "Check"});
  for (const DistinctCall& call : calls) {
    for (const Trial& trial : call.trials) {
      const bool first = &trial == call.trials.data();
      table.add_row({first ? call.text.shapes : "",
                     first ? call.text.fused : "",
                     first ? Cell(call.count) : "",
                     implementation_of(trial.kernel),
                     {trial.seconds * 1e3, 3},
                     {call.cost.flops > 0 ? call.cost.flops / trial.seconds / 1e9 : NAN, 0},
                     {call.cost.bytes / trial.seconds / 1e9, 1},
                     {100 * roofline.least_seconds(call.cost) / trial.seconds, 0},
                     fmt::format("{:.1e}", trial.verdict.error),
                     verdict_text(trial.verdict)});
    }
  }
  fmt::print("{}\n{}Errors are against {}, as a share of the largest value; the limit is {:.0e}.\n{}\n",
             table.text(), notes, calls[0].reference, calls[0].trials[0].verdict.limit, to_string(roofline));
}

OrderedJson to_json(const DistinctCall& call, const Roofline& roofline) {
  OrderedJson json{{"shapes", call.text.shapes}, {"fused", call.text.fused}, {"calls", call.count},
                   {"flops", call.cost.flops},   {"bytes", call.cost.bytes}, {"reference", call.reference}};
  for (const Trial& trial : call.trials) {
    json["kernels"].push_back({{"kernel", implementation_of(trial.kernel)},
                               {"engine", trial.kernel.engine},
                               {"ms", trial.seconds * 1e3},
                               {"roofline_share", roofline.least_seconds(call.cost) / trial.seconds},
                               {"workspace_bytes", trial.kernel.workspace_bytes},
                               {"error", trial.verdict.error},
                               {"wrote_outside", trial.verdict.strayed},
                               {"passed", trial.verdict.passed()}});
  }
  return json;
}

void print_json(OrderedJson json, const std::vector<DistinctCall>& calls, const Roofline& roofline) {
  json["op"] = calls[0].text.op;
  for (const DistinctCall& call : calls) json["calls"].push_back(to_json(call, roofline));
  fmt::print("{}", json_text(json));
}

// Names each kernel that is wrong, and each of a plugin's that took no part. Returns the exit status.
int conclude(const std::vector<DistinctCall>& calls, const Compute& compute) {
  std::fflush(stdout);  // so that these lines come last in a log of both streams
  for (const KernelName& kernel : plugin_kernels(*compute.device)) {
    if (kernel.op == calls[0].text.op && calls_accepted(calls, kernel.name) == 0) {
      warn("the kernel {} was not checked: it accepts no such call in {}", kernel.name,
           name_of(compute.precision));
    }
  }
  std::set<std::string> wrong;
  for (const DistinctCall& call : calls) {
    for (const Trial& trial : call.trials) {
      const std::string name = implementation_of(trial.kernel);
      if (!trial.verdict.passed() && wrong.insert(name).second)
        log_error(complaint(name, call.text, trial.verdict));
    }
  }
  return wrong.empty() ? 0 : 1;
}

// A kernel that is still on trial has a negative priority. Whoever wrote it wants to see it in the race, so
// `--precision auto` means fp32 if it has no bf16.
DType precision_of_race(const BenchOptions& options, const Compute& compute) {
  const auto lacks_bf16 = [&](const cpu::Kernels::Entry& entry) {
    return entry.op == options.op && entry.priority < 0 && !entry.precisions.contains(DType::kBF16);
  };
  const bool is_free = options.device.precision == "auto" && !compute.device->is_gpu();
  return is_free && std::ranges::any_of(cpu::Kernels::all(), lacks_bf16) ? DType::kF32 : compute.precision;
}

}  // namespace

int run_bench_op(const BenchOptions& options) {
  ChosenWorkload chosen(options);
  Device& device = *chosen.compute.device;
  chosen.compute.precision = precision_of_race(options, chosen.compute);
  const std::set<std::string> names = implementations_of(device, options.op, "--op " + options.op);
  std::vector<DistinctCall> calls;
  // A new kernel seldom takes fused calls at first, so the plain ones are always there.
  if (chosen.compute.fusion == Fusion::kOn) add_calls(calls, chosen, options.op, Fusion::kOn);
  add_calls(calls, chosen, options.op, Fusion::kOff);
  if (calls.empty())
    throw InputError("--op {0}: {1} never calls it. `gyrus explain {1}` lists what it calls", options.op,
                     options.workload);

  const Roofline roofline = measure_roofline(device, chosen.compute.precision);
  if (options.json) {
    print_json(chosen.described<OrderedJson>(), calls, roofline);
  } else {
    std::string notes;
    for (const std::string& name : names)
      notes += fmt::format("{} accepts {} of these {}.\n", name, calls_accepted(calls, name), calls.size());
    notes +=
        "A step runs the first kernel of each. Those with 0 calls are plain forms, which fusion replaces.\n";
    fmt::print("{} in {}\n\n", options.op, chosen.heading());
    print_table(calls, notes, roofline);
  }
  return conclude(calls, chosen.compute);
}

int run_bench_shape(const BenchOptions& options) {
  constexpr double kSlowToCheck = 5e10;  // FLOPs
  const Product product = parse_product(options.op, options.product);
  Compute compute = open_compute(options.device);
  Device& device = *compute.device;
  compute.precision = precision_of_race(options, compute);
  require_room(product, device, compute.precision);
  if (product.flops() > kSlowToCheck)
    inform("checking {:.0f} GFLOP in double precision on the CPU, which may take minutes",
           product.flops() / 1e9);

  SingleProduct single(product, device, compute.precision, options.seed);
  IsolatedCall call(single.program(), 0);
  std::vector<Kernel> kernels = device.alternatives(call.call());
  if (const std::optional<Kernel> library = onednn_for_linear(device, call.call()))
    kernels.push_back(*library);
  std::vector<DistinctCall> calls{{.text = describe(call.node()), .first_step = 0, .count = 1}};
  try_kernels(calls[0], call, kernels, kSecondsAlone);

  const Roofline roofline = measure_roofline(device, compute.precision);
  if (options.json) {
    print_json({{"device", device.description()}, {"precision", name_of(compute.precision)}}, calls,
               roofline);
  } else {
    fmt::print("{}, {}, on {}\n\n", options.op, name_of(compute.precision), device.description());
    print_table(calls, "A step would run the first kernel.\n", roofline);
  }
  return conclude(calls, compute);
}

}  // namespace gyrus
