#include "training/experiment.h"

#include <algorithm>

#include "base/log.h"
#include "base/memory.h"
#include "data/layouts/case_names.h"
#include "data/parallel.h"
#include "data/preparation/scan_statistics.h"
#include "data/tables/text.h"
#include "diagnostics/step_check.h"
#include "diagnostics/trials.h"
#include "eval/scoring/components.h"

namespace gyrus {
namespace {

// What can be refused before any scan is read.
const ExperimentOptions& checked(const ExperimentOptions& options, ProcessGroup& group,
                                 const ExperimentKind& kind) {
  if (kind.needed_grades.size() > 1 && options.model.batch > 0 &&
      options.model.batch < kind.least_batch() * group.size) {
    throw InputError(
        "--batch {} is too small to hold tumour and other samples of both grades. Use at least {}",
        options.model.batch, kind.least_batch() * group.size);
  }
  const Shard shard = options.split.shard.value_or(Shard{0, 0});
  const std::string work =
      fmt::format("{}/{} {} {}", shard.index, shard.count, options.split.fold.value_or(-1), options.dry_run);
  if (group.from_leader(work) != work)
    throw InputError(
        "processes that train together need the same --fold, --shard and --dry-run. Add --alone if each has "
        "its own work");
  if (group.leads() && !options.dry_run) require_writable_folder(options.out);
  return options;
}

// Empty if it is sound.
std::string damage_to(const Path& model_file) {
  Findings findings;
  findings.attempt([&] { read_model(model_file); });
  return join(findings.problems, "; ");
}

std::size_t room_for_a_step(const Device& device, std::span<const Scan> scans) {
  return (device.free_bytes() - ResidentScans::device_bytes(device, scans)) / 10 * 9;
}

// All that may change between the calls of a run and yet changes its last bits.
std::string describe_arithmetic(const Compute& compute, const ProcessGroup& group) {
  const Device& device = *compute.device;
  std::string text =
      fmt::format("gyrus {} on {} in {}", GYRUS_VERSION, device.is_gpu() ? device.description() : "the CPU",
                  name_of(compute.precision));
  if (group.size > 1) text += fmt::format(", {} processes", group.size);
  if (compute.fusion == Fusion::kOff) text += ", --no-fuse";
  if (device.is_gpu() && device.settings().deterministic) text += ", --deterministic";
  for (const KernelName& choice : device.settings().chosen)
    text += fmt::format(", --kernel {}={}", choice.op, choice.name);
  return text;
}

// A stage for planning and timing: the first scan, taken as clear. It lies where a fold's scans will,
// since a step that the host crops takes longer.
Stage stand_in_stage(const Trainer& trainer, const Cohort& cohort) {
  const bool all_fit = std::ranges::all_of(cohort.folds, [&](const Fold& fold) {
    return ResidentScans::fit_on_gpu(*trainer.compute().device, cohort.examples(fold.split.train));
  });
  const Scan& scan = cohort.scans[0];
  std::vector<Example> examples{{scan, Grade::kUnknown}};
  std::vector<std::uint8_t> clear = scan.labels.to_vector();
  for (std::uint8_t& label : clear) label &= kInside;
  examples[0].labels = std::move(clear);
  return trainer.pixel_stage(examples,
                             {.placement = all_fit ? Placement::kWhereTheyFit : Placement::kOnHost});
}

}  // namespace

int steps_within(double seconds, double scans, const Pace& pace) {
  if (scans * pace.scan > seconds / 2)
    warn("--minutes leaves little time beside loading and scoring, and will be overrun");
  return static_cast<int>(std::clamp(seconds_for_training(seconds, scans * pace.scan) / pace.step, 1.0, 1e9));
}

Experiment::Experiment(const ExperimentOptions& given, const Compute& on, ProcessGroup& with,
                       const ExperimentKind& kind, Stopwatch clock)
    : Experiment(
          given, on, with, kind, clock,
          load_inputs(checked(given, with, kind), kind, read_earlier_run(given, with), on.device->is_gpu())) {
}

Experiment::Experiment(const ExperimentOptions& given, const Compute& on, ProcessGroup& with,
                       ExperimentKind kind, Stopwatch clock, Inputs inputs)
    : options(given),
      compute(on),
      group(with),
      cohort(std::move(inputs.cohort)),
      start(std::move(inputs.start)),
      folder(options, cohort, start, group, inputs.is_format_1),
      assignment(cohort.folds, {}),
      clock_(clock),
      kind_(std::move(kind)),
      is_format_1_(inputs.is_format_1) {
  recipe = settle_recipe();
  require_step_matches_cpu(start.spec.architecture->name, compute);
}

StepMemory Experiment::memory_for(const Recipe& candidate) const {
  Trainer trainer(start, compute, candidate);
  return kind_.trains_classifier ? memory_to_classify(trainer)
                                 : memory_to_train(trainer, stand_in_stage(trainer, cohort));
}

Recipe Experiment::settle_recipe() {
  const bool on_gpu = compute.device->is_gpu();
  const int crop = start.spec.architecture->input != InputForm::kSliceCrops ? 0 : folder.derived("crop", [&] {
    return options.model.crop > 0 ? options.model.crop
                                  : default_crop(cohort.scans, *start.spec.architecture, on_gpu);
  });
  const int batch = folder.derived("batch", [&] { return choose_batch(crop); });
  if (batch % group.size != 0 || batch < kind_.least_batch() * group.size) {
    throw InputError(
        "this run's batch of {} cannot be shared by {} processes. Each needs an equal part, of at least {}. "
        "Use another number of them, or start a run with another --batch",
        batch, group.size, kind_.least_batch());
  }
  Recipe settled = make_recipe(options, start.spec, batch, crop);
  settled.is_format_1 = is_format_1_;
  settled.part = {group.rank, group.size};
  return settled;
}

int Experiment::choose_batch(int crop) const {
  const bool on_gpu = compute.device->is_gpu();
  const std::size_t room = room_for_a_step(*compute.device, cohort.scans) / (on_gpu ? 1 : group.local_size);
  const std::size_t host_room = available_memory();
  const int least = kind_.least_batch();
  const auto fits = [&](int samples) {
    const StepMemory needed = memory_for(make_recipe(options, start.spec, samples, crop));
    return on_gpu ? needed.device <= room && needed.host <= host_room : needed.device + needed.host <= room;
  };
  const TrainingDefaults& defaults = start.spec.architecture->defaults;
  const int wanted = options.model.batch > 0
                         ? std::max(options.model.batch / group.size, least)
                         : std::max(on_gpu ? defaults.gpu_batch : defaults.cpu_batch, least);

  // From below, since a step that is far too large cannot even be planned.
  int fitting = std::min(wanted, 64);
  while (fitting > 0 && !fits(fitting)) fitting = fitting > least ? std::max(fitting / 2, least) : 0;
  while (fitting >= 64 && fitting < wanted && fits(std::min(2 * fitting, wanted)))
    fitting = std::min(2 * fitting, wanted);
  fitting = -group.largest(-fitting);
  if (fitting == 0) {
    throw InputError(
        "not even a batch of {} fits into the {} MB that are free. Use more memory, a smaller --crop or a "
        "smaller net",
        least * group.size, room >> 20);
  }
  if (options.model.batch > 0 && fitting < wanted) {
    throw InputError("--batch {} does not fit into the {} MB of memory that are free. --batch {} does",
                     options.model.batch, room >> 20, fitting * group.size);
  }
  return options.model.batch > 0 ? options.model.batch : fitting * group.size;
}

Pace Experiment::measure_pace(double most_seconds) const {
  Trainer trainer(start, compute, recipe);
  const Stage stage = stand_in_stage(trainer, cohort);
  TrainingStep step(trainer.store(), stage.objective(), compute.fusion, group);
  constexpr double kMargin = 1.08;  // for checkpoints, reports, and a machine that slows under load
  const double seconds = kMargin * time_step(step, std::min(options.budget.minutes * 60 / 15, most_seconds));
  return {.step = seconds, .scan = seconds * steps_per_scan()};
}

double Experiment::steps_per_scan() const {
  const Scan& scan = cohort.scans[0];
  const InputForm input = start.spec.architecture->input;
  double samples = scan.size[kAxial];
  if (input == InputForm::kSliceCrops)
    samples = 1.2 * static_cast<double>(planes_of(scan, true).size() * scan.labels.size()) /
              recipe.framing.pixels();
  if (input == InputForm::kPatches)
    samples = (start.spec.is_sided ? 1.0 : 2.0) *
              static_cast<double>(count_windows(median_size(cohort.scans), recipe.framing));
  // A forward pass, with the work round it, costs a good third of a step.
  return samples / recipe.own_batch() * 0.4;
}

std::optional<TimeBudget> Experiment::budget_for_a_fold(int folds_left, int planned_steps,
                                                        double closing_scans) const {
  if (options.budget.minutes == 0 || !options.budget.schedule.empty() || is_format_1_) return std::nullopt;
  // A call that finds most folds finished does not give all of its time to the rest.
  const double even_share = options.budget.minutes * 60 / assignment.heaviest_load();
  const double seconds = std::clamp((options.budget.minutes * 60 - clock_.seconds()) / folds_left,
                                    even_share / 2, even_share * 1.1);
  return TimeBudget{seconds, planned_steps, closing_scans * steps_per_scan()};
}

std::string Experiment::describe_plan(const std::string& plan) const {
  const Preprocessing& preprocessing = start.spec.task.preprocessing;
  const Spacing mm = preprocessing.spacing.value();
  std::string modalities;
  for (const Channel& channel : preprocessing.channels) modalities += channel.name + ", ";
  const Split& first = cohort.folds[0].split;
  const std::string split = cohort.folds.size() > 1 ? fmt::format("in {} folds", cohort.folds.size())
                                                    : fmt::format("with {} held out", first.test.size());
  return fmt::format(
      "Data:    {} {}cases {}; {}{:g} x {:g} x {:g} mm\n"
      "Labels:  {}\n"
      "Patients: {}\n"
      "Network: {}, {} parameters, on {} in {}\n"
      "Plan:    {}; batches of {} x {}{} x {}{}",
      cohort.scans.size(), cohort.data.synthetic ? "synthetic " : "", split, modalities, mm[0], mm[1], mm[2],
      start.spec.task.scheme.text(), describe_patients(cohort.data.cases), start.spec.architecture->name,
      Network(start.spec).parameters().trainable_count(), compute.device->description(),
      name_of(compute.precision), plan, recipe.batch,
      recipe.framing.depth > 1 ? fmt::format("{} x ", recipe.framing.depth) : "", recipe.framing.height,
      recipe.framing.width, group.size > 1 ? fmt::format(", shared by {} processes", group.size) : "");
}

void Experiment::run(Protocol& protocol) {
  const std::vector<ArmShare> arms = protocol.arms();
  assignment = {cohort.folds, options.split.shard.value_or(Shard()), arms};
  const auto settled_steps = [&] { return folder.derived("steps", [&] { return protocol.choose_steps(); }); };
  if (const int planned = settled_steps(); options.dry_run) {
    const StepMemory needed = memory_for(recipe);
    if (group.leads())
      fmt::print("{}\nMemory:  {} MB for a step, and up to {} MB on the host for checkpoints\n",
                 describe_plan(protocol.describe(planned)), needed.device >> 20, needed.host >> 20);
    return;
  }
  // A job that began a moment sooner may have settled other values, which then hold for this one too.
  folder.commit(assignment.names(), describe_arithmetic(compute, group));
  recipe = settle_recipe();
  const int steps = settled_steps();
  log_line(describe_plan(protocol.describe(steps)));

  for (const Fold& fold : cohort.folds) {
    for (std::size_t arm = 0; arm < arms.size(); ++arm) {
      if (assignment.has(fold, arm)) protocol.train(fold, arm, steps);
    }
  }
  if (joins_results()) return protocol.conclude(steps);
  inform("This shard is finished. When all are, the same command without --shard joins them");
}

void Experiment::require_unseen_tests() const {
  for (const Fold& fold : cohort.folds) {
    for (const int i : fold.split.test) {
      if (!start.spec.has_seen(cohort.data.cases[i])) continue;
      throw InputError(
          "{}: was trained on {}, which would be a test case. Leave out the cases that it has seen with "
          "--cases, or test on others with --holdout",
          options.model.from.string(), cohort.data.cases[i].id);
    }
  }
}

bool Experiment::has_results(const Path& model_folder, bool is_final) {
  if (std::filesystem::exists(model_folder / kModelFile)) {
    if (const std::string damage = is_final ? damage_to(model_folder / kModelFile) : ""; !damage.empty())
      throw InputError("{}. Or run the command without --fold, which makes it again", damage);
    return true;
  }
  if (is_final) warn("{}: is not finished, so the results leave it out", model_folder.string());
  return false;
}

bool Experiment::is_finished(const Path& model_folder, const std::function<bool()>& whole) const {
  const auto is_sound = [&] {
    if (damage_to(model_folder / kModelFile).empty() && (!whole || whole())) return true;
    warn("{}: its model or scores are damaged or gone, and are made again", model_folder.string());
    return false;
  };
  if (!group.from_leader(group.leads() && has_results(model_folder, false) && is_sound())) return false;
  inform("{}: is finished, and is not trained again", model_folder.string());
  return true;
}

Model Experiment::having_seen(Model model, const CaseIndices& seen) const {
  for (const int i : seen) model.spec.add_seen(cohort.data.cases[i]);
  if (is_format_1_) return model;
  std::vector<std::vector<double>> by_case(seen.size());
  parallel_for(seen.size(), [&](int i) {
    const Scan& scan = cohort.scans[seen[i]];
    by_case[i] = lesion_volumes_mm3(scan.labels, scan.grid());
  });
  std::vector<double> lesions;
  for (const std::vector<double>& own : by_case) lesions.insert(lesions.end(), own.begin(), own.end());
  if (!lesions.empty()) model.spec.smallest_lesion_mm3 = smallest_lesion_mm3(lesions);
  return model;
}

}  // namespace gyrus
