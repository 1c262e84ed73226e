// Google Benchmark's own options, and --device=, --precision= and --data=. See docs/profiling.md.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <map>
#include <optional>

#include "apps/device_options.h"
#include "base/log.h"
#include "benchmarks/kernels/catalogue.h"
#include "data/preparation/load_scans.h"
#include "diagnostics/profiling/call_check.h"
#include "diagnostics/profiling/step_text.h"
#include "diagnostics/profiling/timing.h"

namespace gyrus::benchmarks {
namespace {

// Keeps the latest scene and call, since benchmarks come scene by scene and each is entered several times.
class KernelRunner {
 public:
  explicit KernelRunner(const Compute& compute) : device_(*compute.device) {
    const Roofline& roofline = roofline_for(compute.precision);
    benchmark::AddCustomContext(
        "roofline",
        fmt::format("{:.0f} GFLOP/s, {:.1f} GB/s", roofline.flops_per_s / 1e9, roofline.bytes_per_s / 1e9));
  }

  void run(benchmark::State& state, const KernelBenchmark& wanted) {
    if (current_ != &wanted) prepare(wanted);
    if (verdict_ && !verdict_->passed()) {
      any_failed_ = true;
      return state.SkipWithError(fmt::format("wrong result: the error is {:.1e}", verdict_->error).c_str());
    }
    const Stopwatch clock;
    while (state.KeepRunningBatch(batch_.launches)) {
      batch_.run();
      device_.synchronize();
    }
    const double seconds = clock.seconds() / static_cast<double>(state.iterations());
    const Cost cost = cost_of(call_->node());
    state.counters["GB/s"] = cost.bytes / seconds / 1e9;
    if (cost.flops > 0) state.counters["GFLOP/s"] = cost.flops / seconds / 1e9;
    state.counters["roofline%"] = 100 * roofline_for(wanted.scene->precision).least_seconds(cost) / seconds;
    if (verdict_) state.counters["error"] = verdict_->error;
    const CallText text = describe(call_->node());
    state.SetLabel(text.shapes + " " + text.fused);
  }

  bool any_failed() const { return any_failed_; }

 private:
  const Roofline& roofline_for(DType precision) {
    if (!rooflines_.contains(precision)) rooflines_[precision] = measure_roofline(device_, precision);
    return rooflines_[precision];
  }

  void prepare(const KernelBenchmark& wanted) {
    roofline_for(wanted.scene->precision);  // measured now, so that it is no part of a run
    call_.reset();
    if (current_ == nullptr || current_->scene != wanted.scene) {
      stage_ = {};
      stage_ = wanted.scene->plan();
      stage_.fill();
      stepper_.emplace(*stage_.program);
    }
    current_ = &wanted;
    call_.emplace(stepper_->isolate(wanted.step));
    const std::vector<Kernel> kernels = device_.alternatives(call_->call());
    const Kernel& kernel = *std::ranges::find(kernels, wanted.kernel.name, implementation_of);
    verdict_ = wanted.scene->is_ladder ? std::optional(CallCheck(*call_).judge(kernel)) : std::nullopt;
    batch_ = batch_of(device_, call_->launch(kernel));
  }

  Device& device_;
  std::map<DType, Roofline> rooflines_;
  const KernelBenchmark* current_ = nullptr;
  Stage stage_{};
  std::optional<Stepper> stepper_;
  std::optional<IsolatedCall> call_;
  std::optional<Verdict> verdict_;
  LaunchBatch batch_;
  bool any_failed_ = false;
};

// Reading and preprocessing a data set with its masks, as training does, at each case's own voxel size. The
// time is for one case.
void load_cases(benchmark::State& state, const Dataset& data) {
  const LabelScheme scheme = mask_scheme(data);
  while (state.KeepRunningBatch(std::ssize(data.cases))) {
    benchmark::DoNotOptimize(load_scans(data.cases, {{kModalities.begin(), kModalities.end()}}, scheme));
  }
}

// Takes --NAME=VALUE out of the arguments.
std::string take_option(std::vector<std::string>& arguments, const std::string& name,
                        const std::string& fallback) {
  const auto found =
      std::ranges::find_if(arguments, [&](const auto& text) { return text.starts_with(name + "="); });
  if (found == arguments.end()) return fallback;
  std::string value = found->substr(name.size() + 1);
  arguments.erase(found);
  return value;
}

std::vector<KernelBenchmark> wanted_benchmarks(const Compute& compute) {
  std::vector<KernelBenchmark> all = ladder_benchmarks(compute);
  // Planning every workload takes a while, and is of no use to these.
  const std::string filter = benchmark::GetBenchmarkFilter();
  const bool is_one_path = !filter.contains('|');
  if (is_one_path && (filter.starts_with("ladders") || filter.starts_with("data"))) return all;

  const std::vector<KernelBenchmark> kernels = kernel_benchmarks(compute);
  for (const KernelName& kernel : lacking_benchmarks(*compute.device, kernels))
    warn("no graph in {} has a call for {}={}", name_of(compute.precision), kernel.op, kernel.name);
  all.insert(all.end(), kernels.begin(), kernels.end());
  return all;
}

int run(std::vector<std::string> arguments) {
  const DeviceOptions options{take_option(arguments, "--device", "auto"),
                              take_option(arguments, "--precision", "auto")};
  const std::string data = take_option(arguments, "--data", "");
  if (!arguments.empty())
    throw InputError(
        "{}: no such option. Beside those of --help there are --device=, --precision= and --data=",
        arguments[0]);
  const Compute compute = open_compute(options);
  benchmark::AddCustomContext(
      "device", fmt::format("{}, {}", compute.device->description(), name_of(compute.precision)));

  const std::vector<KernelBenchmark> kernels = wanted_benchmarks(compute);
  KernelRunner runner(compute);
  for (const KernelBenchmark& kernel : kernels) {
    benchmark::RegisterBenchmark(kernel.name().c_str(),
                                 [&](benchmark::State& state) { runner.run(state, kernel); })
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
  if (!data.empty())
    benchmark::RegisterBenchmark("data/load_case", load_cases, open_dataset(data))
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  benchmark::RunSpecifiedBenchmarks();
  return runner.any_failed() ? 1 : 0;
}

}  // namespace
}  // namespace gyrus::benchmarks

int main(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  try {
    return gyrus::benchmarks::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    gyrus::log_error(error.what());
    return dynamic_cast<const gyrus::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
