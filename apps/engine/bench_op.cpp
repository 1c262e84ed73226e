// `gyrus bench --op`: every implementation of one op on each of a workload's calls of it.
#include <algorithm>

#include "apps/engine/bench.h"
#include "base/json_file.h"
#include "base/progress.h"
#include "diagnostics/profiling/call_check.h"
#include "diagnostics/profiling/step_text.h"
#include "diagnostics/profiling/timing.h"
#include "eval/reports/table.h"
#include "kernels/cpu/cpu_device.h"

namespace gyrus {
namespace {

constexpr double kSecondsPerKernel = 0.05;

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

void try_kernels(DistinctCall& distinct, IsolatedCall call) {
  CallCheck check(call);
  distinct.cost = cost_of(call.node());
  distinct.reference = check.reference();
  for (const Kernel& kernel : call.device().alternatives(call.call()))
    distinct.trials.push_back({kernel, check.judge(kernel)});
  for (Trial& trial : distinct.trials)
    trial.seconds = seconds_per_launch(call.device(), call.launch(trial.kernel), kSecondsPerKernel);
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

  // In a second step Adam has moments, and at this rate its update is large enough for an error to show.
  run->run();
  if (chosen.mode == Mode::kTraining) run->step().adam().set_schedule({.peak_rate = 0.1F});
  Stepper stepper(program);
  Progress progress(fusion == Fusion::kOn ? "fused calls" : "plain calls", "shapes");
  for (std::size_t i = known; i < calls.size(); ++i) {
    try_kernels(calls[i], stepper.isolate(calls[i].first_step));
    progress.update(i + 1 - known, calls.size() - known);
  }
}

std::string_view verdict_text(const Verdict& verdict) {
  if (verdict.passed()) return "ok";
  if (verdict.strayed) return "FAILED: wrote outside its outputs";
  return std::isfinite(verdict.error) ? "FAILED" : "FAILED: NaN, infinite or unwritten";
}

void print_table(const std::vector<DistinctCall>& calls, const std::set<std::string>& names,
                 const Roofline& roofline) {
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
  fmt::print("{}\n", table.text());
  for (const std::string& name : names) {
    const auto is_named = [&](const Trial& trial) { return implementation_of(trial.kernel) == name; };
    const auto taken = std::ranges::count_if(
        calls, [&](const auto& call) { return std::ranges::any_of(call.trials, is_named); });
    fmt::print("{} accepts {} of these {}.\n", name, taken, calls.size());
  }
  fmt::print(
      "A step runs the first kernel of each. Those with 0 calls are plain forms, which fusion replaces.\n"
      "Errors are against {}, as a share of the largest value; the limit is {:.0e}.\n{}\n",
      calls[0].reference, calls[0].trials[0].verdict.limit, to_string(roofline));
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

// A kernel that is still on trial has a negative priority. Whoever wrote it wants to see it in the race.
bool has_fp32_challenger(const std::string& op) {
  return std::ranges::any_of(cpu::Kernels::all(), [&](const cpu::Kernels::Entry& entry) {
    return entry.op == op && entry.priority < 0 && !entry.precisions.contains(DType::kBF16);
  });
}

}  // namespace

int run_bench_op(const BenchOptions& options) {
  ChosenWorkload chosen(options);
  Device& device = *chosen.compute.device;
  if (options.device.precision == "auto" && !device.is_gpu() && has_fp32_challenger(options.op))
    chosen.compute.precision = DType::kF32;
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
    auto json = chosen.described<OrderedJson>();
    json["op"] = options.op;
    for (const DistinctCall& call : calls) json["calls"].push_back(to_json(call, roofline));
    fmt::print("{}", json_text(json));
  } else {
    fmt::print("{} in {}\n\n", options.op, chosen.heading());
    print_table(calls, names, roofline);
  }
  const auto all_passed = [](const DistinctCall& call) {
    return std::ranges::all_of(call.trials, &Verdict::passed, &Trial::verdict);
  };
  return std::ranges::all_of(calls, all_passed) ? 0 : 1;
}

}  // namespace gyrus
