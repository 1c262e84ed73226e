#include "diagnostics/step_check.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "base/disk_cache.h"
#include "base/log.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/open_device.h"

namespace gyrus {
namespace {

constexpr int kBatch = 4;

using Results = std::map<std::string, std::vector<float>>;

struct StepResults {
  Results forward;    // the loss, and the changes of the running statistics
  Results gradients;  // by parameter
  Results update;     // the fall in the loss that the update promises: -sum(gradient * change)
};

// A quarter of each side, or half in 3D, where instance norm needs some voxels left at the coarsest level.
// The MIL loss jumps when rounding swaps two cells, so its network is checked with the pixel loss.
Workload small_form(const Workload& chosen) {
  Workload workload = chosen.name == "mil" ? find_workload("multiscale") : chosen;
  const int divisor = workload.depth == 0 ? 4 : 2;
  for (int* side : {&workload.depth, &workload.height, &workload.width}) *side /= divisor;
  return fitted(workload);
}

// Adding 1 to every gamma, beta and bias gives weight to the residual branches that start near zero, and
// moves most ReLUs away from their kinks. A freshly initialised network would magnify rounding so much that
// little could be told from its gradient.
Arrays fill_for_check(WorkloadRun& run) {
  run.fill(1);
  ParameterStore& store = run.step().store();
  Arrays start = store.save();
  for (const Parameter& parameter : store.list().all()) {
    if (parameter.role != Role::kVector) continue;
    for (float& value : start.at(parameter.name).values) value += 1;
  }
  store.load(start);
  return start;
}

StepResults results_of(TrainingStep& step, const Arrays& start) {
  const op::StepState state = step.adam().read_state();
  const Arrays end = step.store().save();
  Arrays gradients = step.adam().gradients();
  StepResults results{.forward = {{"the loss", {state.losses[std::max(state.step, 1) - 1]}}}};
  double fall = 0;
  for (const auto& [name, before] : start) {
    std::vector<float> change = end.at(name).values;
    for (std::size_t i = 0; i < change.size(); ++i) change[i] -= before.values[i];
    if (!gradients.contains(name)) {
      results.forward["the change of " + name] = std::move(change);
      continue;
    }
    std::vector<float>& gradient = gradients.at(name).values;
    for (std::size_t i = 0; i < change.size(); ++i) fall -= static_cast<double>(gradient[i]) * change[i];
    results.gradients["the gradient of " + name] = std::move(gradient);
  }
  results.update["Adam's update"] = {static_cast<float>(fall)};
  return results;
}

StepResults replayed_step(const Workload& workload, const Compute& compute) {
  WorkloadRun run(workload, *compute.device, compute.precision, kBatch, compute.fusion);
  TrainingStep& step = run.step();
  const AdamState fresh = step.adam().save();
  step.run();  // on zeros, so that only a replay can give the results
  step.adam().load(fresh);
  const Arrays start = fill_for_check(run);
  // fp16 skips steps until its loss scale is low enough.
  constexpr int kMostSkips = op::LossScale::kFirstExponent - op::LossScale::kLeastExponent;
  for (int skips = 0; skips <= kMostSkips; ++skips) {
    step.run();
    if (step.adam().read_state().loss_scale.skips_this_step == 0) break;
  }
  return results_of(step, start);
}

void keep_bits(const Operand& operand, int bits) {
  const std::uint32_t last_kept = 1U << (24 - bits);
  for (std::int64_t pixel = 0; pixel < operand.shape.pixels(); ++pixel) {
    for (float& value : std::span(operand.as<float>() + pixel * operand.pitch, operand.shape.c))
      value = std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + last_kept / 2) & -last_kept);
  }
}

// With fewer than a float's 24 bits, the tensors and weights that each layer reads are rounded to that many.
StepResults step_on_cpu(const Workload& workload, Fusion fusion, int bits) {
  const auto cpu = cpu::open_device();
  WorkloadRun run(workload, *cpu, DType::kF32, kBatch, fusion);
  const Arrays start = fill_for_check(run);
  Program& program = run.step().program();
  for (std::size_t i = 0; i < program.steps().size(); ++i) {
    const Launch launch = program.launch(i);
    for (const Operand& input : launch.call.inputs) {
      const bool is_tensor = input.type == DType::kF32 && !op::is_per_channel(input.shape);
      if (bits < 24 && is_tensor) keep_bits(input, bits);
    }
    launch.kernel.run(launch.call);
  }
  return results_of(run.step(), start);
}

// The length of a - b, or of a alone.
double length(const std::vector<float>& a, const std::vector<float>* b = nullptr) {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double value = a[i] - (b != nullptr ? (*b)[i] : 0);
    squares += value * value;
  }
  return std::sqrt(squares);
}

void keep_worse(StepAgreement& worst, const StepAgreement& other) {
  if (std::isnan(worst.error) || other.error / other.limit < worst.error / worst.limit) return;
  worst = other;
}

// Each result may be off by a few times what rounding does to it on the CPU, or to all of its kind.
StepAgreement judge(const Results& actual, const Results& exact, const Results& rounded, double least_limit) {
  constexpr double kTimesRounding = 4, kLeastShare = 0.01;
  double whole = 1e-30, whole_rounding = 0;
  for (const auto& [name, values] : exact) {
    whole = std::hypot(whole, length(values));
    whole_rounding = std::hypot(whole_rounding, length(rounded.at(name), &values));
  }
  StepAgreement worst;
  for (const auto& [name, values] : exact) {
    const double size = std::max(length(values), kLeastShare * whole);  // some true gradients are zero
    const double rounding = std::max(length(rounded.at(name), &values) / size, whole_rounding / whole);
    keep_worse(worst,
               {name, length(actual.at(name), &values) / size, least_limit + kTimesRounding * rounding});
  }
  return worst;
}

// The step's shapes are met only here, so timing their kernels would be wasted.
class WithoutTiming {
 public:
  explicit WithoutTiming(Device& device) : device_(device), before_(device.settings()) {
    device.configure({.chosen = before_.chosen, .deterministic = before_.deterministic, .autotune = false});
  }
  ~WithoutTiming() { device_.configure(before_); }

 private:
  Device& device_;
  DeviceSettings before_;
};

}  // namespace

std::string StepAgreement::text() const {
  return fmt::format("{} is off by {:.1e} of its size, and the limit is {:.1e}", result, error, limit);
}

StepAgreement compare_step_with_cpu(const Workload& workload, const Compute& compute) {
  const Workload small = small_form(workload);
  const WithoutTiming untimed(*compute.device);
  const StepResults actual = replayed_step(small, compute);

  // In fp32, 16 bits stand for sums that are added in another order.
  const int bits = compute.precision == DType::kBF16 ? 8 : compute.precision == DType::kF16 ? 11 : 16;
  const StepResults exact = step_on_cpu(small, compute.fusion, 24),
                    rounded = step_on_cpu(small, compute.fusion, bits);
  // In any precision, one ReLU or maximum that flips can move a parameter's gradient by a few percent.
  constexpr double kLeastLimit = 0.03, kLeastForGradients = 0.1;
  StepAgreement worst = judge(actual.forward, exact.forward, rounded.forward, kLeastLimit);
  // A fault spoils all that follows it, so the first stage that fails is the one to name.
  if (worst.passed())
    keep_worse(worst, judge(actual.gradients, exact.gradients, rounded.gradients, kLeastForGradients));
  if (worst.passed()) keep_worse(worst, judge(actual.update, exact.update, rounded.update, kLeastLimit));
  return worst;
}

void require_step_matches_cpu(std::string_view workload, const Compute& compute) {
  const Device& device = *compute.device;
  if (!device.is_gpu()) return;
  std::string step = fmt::format("a step of {} in {}", workload, name_of(compute.precision));
  if (compute.fusion == Fusion::kOff) step += ", --no-fuse";
  if (device.settings().deterministic) step += ", --deterministic";
  for (const KernelName& choice : device.settings().chosen)
    step += fmt::format(", --kernel {}={}", choice.op, choice.name);
  DiskCache passed(user_cache_folder(), kCheckedTopic, device.description());
  if (!passed.recall(step).empty()) return;

  inform("checking {} on this GPU against the CPU; that is done once", step);
  StepAgreement agreement;
  try {
    agreement = compare_step_with_cpu(find_workload(workload), compute);
  } catch (const Error& error) {
    throw UnfitDevice(fmt::format("{} failed: {}", step, error.what()));
  }
  if (!agreement.passed())
    throw UnfitDevice(fmt::format("{} does not match the CPU's: {}", step, agreement.text()));
  passed.remember(step, "  matches the CPU's: at worst, " + agreement.text());
}

}  // namespace gyrus
