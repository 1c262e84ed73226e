#pragma once

#include "training/experiment.h"
#include "training/weak/results.h"
#include "training/weak/stages.h"

namespace gyrus {

// One fold of the weak-supervision experiment. Each stage's model is kept in the fold's stages/ folder.
class WeakFold {
 public:
  // `steps_per_weight` scales budget_weight into each stage's steps. 0 leaves stages to their stopping rules.
  // `delivered` is the arm that gives the fold its model.
  WeakFold(const Experiment& experiment, const Fold& fold, const StageSettings& settings,
           double steps_per_weight, Arm delivered, WeakResults& results);

  // Trains the arm's last stage on from the model of the stages before it, unless that was done before.
  void train(const Arm& arm);
  // Adds the finished arm's curve and scores to the results.
  void record(const Arm& arm);
  // Makes the delivered arm's model the fold's, or the model before its last stage if that is better on
  // validation.
  void deliver();

 private:
  struct Scored {
    double validation_dice = 0;
    std::vector<Labelling> test;
  };

  Path folder_of(const Arm& arm) const;
  SupervisedSide side_of(const Arm& arm) const;
  void run_stage(StageKind stage, const SupervisedSide& side, Trainer& trainer,
                 TrainingRun& training_run) const;
  // Of all the arm's stages.
  TrainingLog whole_log(const Arm& arm) const;
  void write_report(const Report& report) const;

  const Experiment& experiment_;
  const Fold& fold_;
  const StageSettings& settings_;
  double steps_per_weight_;
  Arm delivered_;
  WeakResults& results_;
  std::map<std::string, Scored> scored_;  // by the arm's key
};

}  // namespace gyrus
