#include "apps/segmentation/weak.h"

#include <algorithm>

#include "apps/distributed.h"
#include "base/log.h"
#include "training/weak/protocol.h"
#include "training/weak/self_training.h"

namespace gyrus {
namespace {

constexpr int kPaperContours = 250, kPaperFolds = 5;

Supervision supervision_of(const WeakOptions& options) {
  const int usual = options.experiment.slices.empty() ? kPaperContours : Supervision::kAll;
  return {options.contours > 0 ? options.contours : usual,
          options.contoured_patients > 0 ? options.contoured_patients : Supervision::kAll,
          options.min_tumour};
}

double total_weight(const std::vector<Arm>& stages) {
  double total = 0;
  for (const Arm& arm : stages) total += budget_weight(arm.stages.back());
  return total;
}

// The steps of one fold, for all of its stages together. 0 if there is no budget.
int choose_steps(const Experiment& experiment, const std::vector<Arm>& work) {
  if (experiment.options.minutes == 0) return experiment.options.steps;
  const Split& split = experiment.cohort.folds[0].split;
  double scans = 0;
  for (const Arm& arm : work) {
    const SupervisedSide side =
        supervise(experiment.cohort, split.train, arm.supervision, experiment.options.seed);
    const StageKind stage = arm.stages.back();
    if (stage != StageKind::kClassifier)
      scans += static_cast<double>(split.test.size() + side.validation.size());
    if (stage == StageKind::kSelfTraining)
      scans += self_training_scans(side.training, Network(experiment.start.spec));
  }
  Pace pace = experiment.measure_pace();
  pace.step *= 1.12;  // for validation losses, and the classifier's extra layers
  return steps_within(experiment.seconds_for_a_fold(), scans, pace);
}

// What would otherwise be found out only when its stage came up.
void check_labels(const Experiment& experiment, const std::vector<Arm>& arms) {
  experiment.require_unseen_tests();
  const Cohort& cohort = experiment.cohort;
  for (std::size_t i = 0; i < cohort.scans.size(); ++i) {
    if (planes_of(cohort.scans[i], false)[0] == kAxial) continue;
    throw InputError(
        "case {}: has thick slices that are not axial, and slice labels are axial. Leave it out with --cases",
        cohort.data.cases[i].id);
  }
  for (const Fold& fold : cohort.folds) {
    for (const Arm& arm : arms) supervise(cohort, fold.split.train, arm.supervision, experiment.options.seed);
  }
}

}  // namespace

int run_weak(const WeakOptions& options) {
  const StageKind weak_stage = options.objective == "paper" ? StageKind::kTopK : StageKind::kSelfTraining;
  const std::vector<Arm> arms = study_arms(options.study, supervision_of(options), weak_stage);
  const std::vector<Arm> work = distinct_beginnings(arms);

  ProcessGroup& group = join_process_group(options.experiment.alone);
  const Compute compute = open_compute(options.device, options.experiment, group);
  Experiment experiment(options.experiment, compute, group,
                        {.net = Net::kMultiscale, .folds = kPaperFolds, .trains_classifier = true});
  if (experiment.start.spec.net != Net::kMultiscale) {
    throw InputError("`gyrus weak` uses the multi-scale net. For the others, use `gyrus train --slices`");
  }
  check_labels(experiment, arms);
  if (options.experiment.weights.empty() && options.experiment.from.empty()) {
    warn(
        "starting from random weights. The protocol starts from ImageNet's: run the fetch-imagenet script "
        "and "
        "give --weights");
  }

  std::vector<ArmShare> shares;
  shares.reserve(arms.size());
  for (const Arm& arm : arms)
    shares.push_back({arm.key(), total_weight(distinct_beginnings({arm})) / total_weight(work)});
  experiment.assignment = {experiment.cohort.folds, experiment.shard, shares};
  const std::optional<int> steps = experiment.begin(
      [&] { return choose_steps(experiment, work); },
      [&](int total) {
        return fmt::format("{} stages a fold, {}", work.size(),
                           total > 0 ? fmt::format("sharing {} steps", total) : "each to its stopping rule");
      });
  if (!steps) return 0;

  // Other jobs' folds come last, so that those which finish meanwhile are in the results too.
  std::vector<Fold> folds = experiment.cohort.folds;
  std::ranges::stable_sort(folds, std::greater(), &Fold::is_wanted);
  WeakResults results;
  for (const Fold& fold : folds) {
    std::vector<Arm> own_arms;
    for (std::size_t i = 0; i < arms.size(); ++i) {
      if (experiment.assignment.has(fold, i)) own_arms.push_back(arms[i]);
    }
    const std::vector<Arm> own_work = distinct_beginnings(own_arms);
    const bool is_joined =
        experiment.joins_results() &&
        (fold.is_wanted || Experiment::has_results(experiment.folder.path() / fold.folder, true));
    WeakFold protocol(experiment, fold, options.stages, *steps / total_weight(work), arms[0], results);
    for (const Arm& arm : work) {
      if (std::ranges::count(own_work, arm) > 0) protocol.train(arm);
      if (is_joined) protocol.record(arm);
    }
    if (is_joined) protocol.deliver();
  }
  if (!experiment.joins_results()) return experiment.leave_results();

  experiment.folder.write_shared(kTableFile, results.table().csv());
  fmt::print("{}", results.table().text());
  inform("Report: {}", (experiment.folder.path() / kReportFile).string());
  return 0;
}

}  // namespace gyrus
