#include "training/weak/fold.h"

#include <cmath>

#include "base/log.h"
#include "weights/stored_array.h"

namespace gyrus {
namespace {

// Without a budget: the limit for stages that stop by their rules, and the length of those that have none.
constexpr double kMostPasses = 200, kSelfTrainingPasses = 12;

}  // namespace

WeakFold::WeakFold(const Experiment& experiment, const Fold& fold, const StageSettings& settings,
                   double steps_per_weight, Arm delivered, WeakResults& results)
    : experiment_(experiment),
      fold_(fold),
      settings_(settings),
      steps_per_weight_(steps_per_weight),
      delivered_(std::move(delivered)),
      results_(results) {}

Path WeakFold::folder_of(const Arm& arm) const {
  return experiment_.folder.path() / fold_.folder / "stages" / arm.key();
}

SupervisedSide WeakFold::side_of(const Arm& arm) const {
  return supervise(experiment_.cohort, fold_.split.train, arm.supervision, experiment_.options.seed);
}

void WeakFold::write_report(const Report& report) const {
  if (experiment_.joins_results()) experiment_.folder.write_shared(kReportFile, report.html());
}

void WeakFold::run_stage(StageKind stage, const SupervisedSide& side, Trainer& trainer,
                         TrainingRun& training_run) const {
  const bool has_rule = stage != StageKind::kSelfTraining && stage != StageKind::kFurtherContours;
  const double unbudgeted =
      (has_rule ? kMostPasses : kSelfTrainingPasses) * steps_per_pass(trainer.recipe(), side.training);
  const int steps = std::max(
      1, static_cast<int>(steps_per_weight_ > 0 ? steps_per_weight_ * budget_weight(stage) : unbudgeted));

  Stages stages(trainer, side, settings_, training_run);
  switch (stage) {
    case StageKind::kClassifier:
      return stages.classify_slices(steps, experiment_.start.arrays);
    case StageKind::kContours:
    case StageKind::kAllContours:
      return stages.learn_contours(steps, trainer.recipe().rate, stage == StageKind::kAllContours);
    case StageKind::kContoursLast:
      return stages.learn_contours(steps, settings_.reversed_rate, false);
    case StageKind::kTopK:
      return stages.learn_top_k(steps);
    case StageKind::kSelfTraining:
      return stages.self_train(steps);
    case StageKind::kFurtherContours:
      return stages.repeat_contours(steps);
  }
}

TrainingLog WeakFold::whole_log(const Arm& arm) const {
  TrainingLog training_log;
  for (std::size_t count = 1; count <= arm.stages.size(); ++count)
    training_log.append(folder_of(arm.first(count)));
  return training_log;
}

void WeakFold::train(const Arm& arm) {
  const Path title = fold_.folder / arm.key();
  const auto turn = experiment_.folder.await(title);  // other shards' arms may begin alike
  TrainingRun::Place place{folder_of(arm)};
  const Path own_checkpoint = place.checkpoint;
  if (!experiment_.is_finished(place.folder)) {
    inform("Stage:   {}", title.string());
    ProcessGroup& group = experiment_.group;
    const Arm earlier = arm.first(arm.stages.size() - 1);
    Model start = experiment_.having_seen(experiment_.start, fold_.split.train);
    if (!earlier.stages.empty())
      start.arrays =
          group.from_leader(group.leads() ? read_model(folder_of(earlier) / kModelFile).arrays : Arrays());
    // The stages that lead to the fold's model keep their checkpoint beside it, counted as in its log.
    if (arm.stages.size() <= delivered_.stages.size() && arm == delivered_.first(arm.stages.size())) {
      place.checkpoint = experiment_.folder.path() / fold_.folder / kCheckpointFile;
      if (group.leads()) place.earlier_steps = whole_log(earlier).steps();
    }
    Trainer trainer(start, experiment_.compute, experiment_.recipe);
    TrainingRun training_run(experiment_, std::move(start), place, [&](const TrainingLog& now) {
      write_report(results_.report().chart(now.chart(title)));
    });
    run_stage(arm.stages.back(), side_of(arm), trainer, training_run);
    if (group.leads()) training_run.finish(trainer.store());
  }
  if (experiment_.group.leads()) std::filesystem::remove(own_checkpoint);
}

void WeakFold::record(const Arm& arm) {
  const TrainingLog training_log = TrainingLog().append(folder_of(arm));
  results_.add_curve(training_log.chart(fold_.folder / arm.key()));
  if (arm.stages.back() == StageKind::kClassifier) return;

  const Model model = read_model(folder_of(arm) / kModelFile);
  Trainer trainer(model, experiment_.compute, experiment_.recipe);
  const SupervisedSide side = side_of(arm);
  const std::vector<Example> test = experiment_.cohort.examples(fold_.split.test);
  Scored scored{estimated_dice(side.validation, segment_all(trainer, side.validation)),
                segment_all(trainer, test)};

  WeakResults::Row& row = results_.row(arm);
  row.steps = training_log.steps();
  row.contours = side.contours;
  row.validation_dice.push_back(scored.validation_dice);
  row.test.add(test, scored.test, arm.supervision.min_tumour);
  scored_[arm.key()] = std::move(scored);
  write_report(results_.report());
}

void WeakFold::deliver() {
  const Arm& arm = delivered_;
  const Arm earlier = arm.first(arm.stages.size() - 1);
  const Scored &before = scored_.at(earlier.key()), &after = scored_.at(arm.key());
  const Arm& chosen = after.validation_dice >= before.validation_dice ? arm : earlier;
  const std::string note = fmt::format(
      "{} is the model after {}: on validation, Dice went from {:.3f} to {:.3f} in the weak stage.",
      (fold_.folder / kModelFile).string(), name(chosen.stages.back()), before.validation_dice,
      after.validation_dice);
  log_line(note);
  results_.add_note(note);
  results_.add_cases(experiment_.cohort, fold_.split.test, scored_.at(chosen.key()).test);
  results_.add_changes(experiment_.cohort, fold_.split.test, before.test, after.test);

  experiment_.folder.write_shared(fold_.folder / kLogFile, whole_log(chosen).csv());
  experiment_.folder.write_shared(fold_.folder / kModelFile,
                                  read_file(folder_of(chosen) / kModelFile, kMaxWeightBytes));
  write_report(results_.report());
}

}  // namespace gyrus
