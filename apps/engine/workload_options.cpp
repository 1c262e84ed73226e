#include "apps/engine/workload_options.h"

#include <algorithm>
#include <set>

#include "apps/engine/number_list.h"
#include "apps/engine/plugins.h"
#include "base/log.h"
#include "diagnostics/profiling/call_check.h"
#include "diagnostics/profiling/step_text.h"
#include "diagnostics/step_check.h"
#include "eval/prediction/find_models.h"
#include "models/built_in.h"
#include "training/setup/recipe.h"

namespace gyrus {
namespace {

constexpr int kLongestSide = 8192;
constexpr std::int64_t kMostPixels = std::int64_t{1} << 28;  // of a batch; kernels count pixels in an int

// A workload's name wins over a file's, which can be written as ./NAME.
Workload named_workload(const std::string& name) {
  if (std::ranges::contains(workloads(), name, &Workload::name)) return find_workload(name);
  std::error_code absent;
  if (!std::filesystem::exists(name, absent) && (absent || !built_in_file(resolve_model_name(name)))) {
    throw InputError(
        "{}: no such workload or model. Name a model file, a run's folder or built-in:glioma, or "
        "use one of {}",
        name, workload_names());
  }
  const std::vector<Path> files = find_models(name);
  if (files.size() > 1) inform("{}: has {} models, and this is {}", name, files.size(), files[0].string());
  const Model model = read_model(files[0]);
  return workload_of(model, choose_objective(std::nullopt, model.spec));
}

Workload sized_workload(const WorkloadOptions& options) {
  Workload workload = named_workload(options.workload);
  if (options.size.empty()) return workload;
  const std::vector<int> sides = parse_numbers(options.size, 1, kLongestSide);
  const bool is_3d = workload.depth != 0;
  if (sides.size() != (is_3d ? 3 : 2)) {
    throw InputError("--size {}: write {}a height and a width from 1 to {}, as in {}", options.size,
                     is_3d ? "a depth, " : "", kLongestSide, is_3d ? "32x48x32" : "192x160");
  }
  return is_3d ? resized(workload, sides[1], sides[2], sides[0]) : resized(workload, sides[0], sides[1]);
}

}  // namespace

ChosenWorkload::ChosenWorkload(const WorkloadOptions& options)
    : name(options.workload),
      workload(sized_workload(options)),
      compute(open_compute(options.device)),
      batch(options.batch),
      seed(options.seed),
      mode(options.infer ? Mode::kInference : Mode::kTraining) {
  if (batch == 0) batch = workload.batch_for(*compute.device);
  if (1.0 * batch * std::max(workload.depth, 1) * workload.height * workload.width > kMostPixels) {
    throw InputError("a batch of {} images of {} has more than {} pixels. Use a smaller --batch or --size",
                     batch, workload.size_text(), kMostPixels);
  }
  require_step_matches_cpu(workload.name, compute);
}

std::unique_ptr<WorkloadRun> ChosenWorkload::plan(Fusion fusion) const {
  return std::make_unique<WorkloadRun>(workload, *compute.device, compute.precision, batch, fusion, mode);
}

std::unique_ptr<WorkloadRun> ChosenWorkload::start(Fusion fusion) const {
  auto run = plan(fusion);
  if (run->program().arena_bytes() > compute.device->free_bytes()) {
    throw InputError(
        "a batch of {} images of {} needs {} MB, and the device has {}. Use a smaller --batch or --size",
        batch, workload.size_text(), run->peak_bytes() >> 20, compute.device->free_bytes() >> 20);
  }
  run->fill(seed);
  return run;
}

Stepper ChosenWorkload::stepper_for_checks(WorkloadRun& run) const {
  // In a second step Adam has moments, and at this rate its update is large enough for an error to show.
  run.run();
  if (mode == Mode::kTraining) run.step().adam().set_schedule({.peak_rate = 0.1F});
  return Stepper(run.program());
}

std::unique_ptr<WorkloadRun> ChosenWorkload::start_checked() const {
  const std::vector<KernelName>& suspects = plugin_kernels(*compute.device);
  auto run = start(compute.fusion);
  if (suspects.empty()) return run;
  Stepper stepper = stepper_for_checks(*run);
  std::set<CallText> checked;
  for (std::size_t i = 0; i < run->program().steps().size(); ++i) {
    const Step& step = run->program().steps()[i];
    const CallText text = describe(*step.node);
    const KernelName kernel{text.op, implementation_of(step.kernel)};
    if (!std::ranges::contains(suspects, kernel) || !checked.insert(text).second) continue;
    IsolatedCall call = stepper.isolate(i);
    if (const Verdict verdict = CallCheck(call).judge(step.kernel); !verdict.passed())
      throw Error("{}", complaint(kernel.name, text, verdict));
  }
  run->fill(seed);  // the checks have changed the weights
  return run;
}

std::string ChosenWorkload::heading() const {
  const std::string network = workload.weights ? fmt::format(" ({})", workload.name) : "";
  return fmt::format("{}{}{}, batch {} of {}, {}, on {}", name, network,
                     mode == Mode::kTraining ? "" : ", inference", batch, workload.size_text(),
                     name_of(compute.precision), compute.device->description());
}

}  // namespace gyrus
