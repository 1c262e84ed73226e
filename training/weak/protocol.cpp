#include "training/weak/protocol.h"

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "training/weak/fold.h"
#include "training/weak/self_training.h"

namespace gyrus {
namespace {

constexpr int kPaperFolds = 5;

double total_weight(const std::vector<Arm>& stages) {
  double total = 0;
  for (const Arm& arm : stages) total += budget_weight(arm.stages.back());
  return total;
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

class WeakProtocol : public Protocol {
 public:
  WeakProtocol(const Experiment& experiment, const std::vector<Arm>& arms, const StageSettings& settings)
      : experiment_(experiment), arms_(arms), work_(distinct_beginnings(arms)), settings_(settings) {}

  std::vector<ArmShare> arms() const override {
    std::vector<ArmShare> shares;
    shares.reserve(arms_.size());
    for (const Arm& arm : arms_)
      shares.push_back({arm.key(), total_weight(distinct_beginnings({arm})) / total_weight(work_)});
    return shares;
  }

  // For all of a fold's stages together. 0 if there is no budget.
  int choose_steps() const override {
    const ExperimentOptions& options = experiment_.options;
    if (options.budget.minutes == 0) return options.budget.steps;
    const Split& split = experiment_.cohort.folds[0].split;
    double scans = 0;
    for (const Arm& arm : work_) {
      const SupervisedSide side = supervise(experiment_.cohort, split.train, arm.supervision, options.seed);
      const StageKind stage = arm.stages.back();
      if (stage != StageKind::kClassifier)
        scans += static_cast<double>(split.test.size() + side.validation.size());
      if (stage == StageKind::kSelfTraining)
        scans += self_training_scans(side.training, Network(experiment_.start.spec));
    }
    Pace pace = experiment_.measure_pace();
    pace.step *= 1.12;  // for validation losses, and the classifier's extra layers
    return steps_within(experiment_.seconds_for_a_fold(), scans, pace);
  }

  std::string describe(int steps) const override {
    return fmt::format("{} stages a fold, {}", work_.size(),
                       steps > 0 ? fmt::format("sharing {} steps", steps) : "each to its stopping rule");
  }

  void train(const Fold& fold, std::size_t arm, int steps) override {
    if (&fold != fold_) open(fold, steps);
    for (const Arm& beginning : distinct_beginnings({arms_[arm]})) {
      if (std::ranges::contains(trained_, beginning)) continue;
      open_fold_->train(trained_.emplace_back(beginning));
      if (experiment_.joins_results()) open_fold_->record(beginning);
    }
    if (experiment_.joins_results() && arm + 1 == arms_.size()) open_fold_->deliver();
  }

  void conclude(int steps) override {
    const RunFolder& run = experiment_.folder;
    for (const Fold& fold : experiment_.cohort.folds) {
      if (fold.is_wanted || !Experiment::has_results(run.path() / fold.folder, true)) continue;
      open(fold, steps);  // which another job has finished
      for (const Arm& arm : work_) open_fold_->record(arm);
      open_fold_->deliver();
    }
    run.write_shared(kTableFile, results_.table().csv());
    fmt::print("{}", results_.table().text());
    inform("Report: {}", (run.path() / kReportFile).string());
  }

 private:
  void open(const Fold& fold, int steps) {
    fold_ = &fold;
    trained_.clear();
    open_fold_.emplace(experiment_, fold, settings_, steps / total_weight(work_), arms_[0], results_);
  }

  const Experiment& experiment_;
  std::vector<Arm> arms_, work_;  // the work is each of their distinct beginnings
  const StageSettings& settings_;
  WeakResults results_;

  const Fold* fold_ = nullptr;
  std::optional<WeakFold> open_fold_;
  std::vector<Arm> trained_;  // in that fold
};

}  // namespace

void compare_weak_arms(const ExperimentOptions& options, const Compute& compute, ProcessGroup& group,
                       const std::vector<Arm>& arms, const StageSettings& settings) {
  const Architecture* const multiscale = &find_architecture("multiscale");
  Experiment experiment(options, compute, group,
                        {.architecture = multiscale, .folds = kPaperFolds, .trains_classifier = true});
  if (experiment.start.spec.architecture != multiscale)
    throw InputError("`gyrus weak` uses the multi-scale net. For the others, use `gyrus train --slices`");
  check_labels(experiment, arms);
  if (options.model.weights.empty() && options.model.from.empty())
    warn(
        "starting from random weights. The protocol starts from ImageNet's: run the fetch-imagenet script "
        "and give --weights");
  WeakProtocol protocol(experiment, arms, settings);
  experiment.run(protocol);
}

}  // namespace gyrus
