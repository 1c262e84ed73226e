#pragma once

#include <algorithm>

#include "base/stopwatch.h"
#include "training/inputs.h"
#include "training/protocol.h"
#include "training/run/run_folder.h"
#include "training/step_memory.h"
#include "training/trainer.h"

namespace gyrus {

// The seconds that the work of an experiment takes on this machine.
struct Pace {
  double step = 0;
  double scan = 0;  // to segment one, in all planes
};

// The steps that fit into `seconds` beside segmenting that many scans. Training gets at least half of the
// time.
int steps_within(double seconds, double scans, const Pace& pace);

// What `train`, `weak` and `grade` share: all input checked and loaded, the recipe, the run's folder, and the
// loop over folds and arms.
class Experiment {
 public:
  // --minutes counts from the start of `clock`.
  Experiment(const ExperimentOptions& options, const Compute& compute, ProcessGroup& group,
             const ExperimentKind& kind, Stopwatch clock = {});

  // Settles the steps, says what will happen, writes config.json, locks this call's work and does it. A dry
  // run only says so.
  void run(Protocol& protocol);

  // Trains for a moment on a copy of the starting model.
  Pace measure_pace(double most_seconds = 30) const;
  // The same work in steps, which needs no trial.
  double steps_per_scan() const;
  // For the next of `folds_left` folds, if it is to keep to --minutes by the clock.
  std::optional<TimeBudget> budget_for_a_fold(int folds_left, int planned_steps, double closing_scans) const;
  // A fold's part of what is left of --minutes; at least half is left, however long loading took.
  double seconds_for_a_fold() const {
    return std::max(options.budget.minutes * 60 - clock_.seconds(), options.budget.minutes * 30) /
           assignment.heaviest_load();
  }

  // Whether this process gathers the results of all jobs, once its own work is done.
  bool joins_results() const { return group.leads() && !options.split.shard; }

  // For experiments whose every score is meant to be held out.
  void require_unseen_tests() const;
  // Whether some job has finished the model of that folder. If not, and this `is_final`, warns of the gap.
  // If it `is_final`, refuses a model that is damaged.
  static bool has_results(const Path& model_folder, bool is_final);
  // Says so if it is. A damaged model is not, and is made again from its checkpoint. Nor is one whose other
  // results are not `whole`. Every member of the process group must ask.
  bool is_finished(const Path& model_folder, const std::function<bool()>& whole = {}) const;

  // The model with these cases recorded as seen, and with the post-processing that suits their lesions.
  Model having_seen(Model model, const CaseIndices& seen) const;

  const ExperimentOptions& options;
  const Compute& compute;
  ProcessGroup& group;
  const Cohort cohort;
  const Model start;
  RunFolder folder;
  Assignment assignment;  // once it runs
  Recipe recipe;

 private:
  Experiment(const ExperimentOptions& options, const Compute& compute, ProcessGroup& group,
             ExperimentKind kind, Stopwatch clock, Inputs inputs);

  Recipe settle_recipe();
  int choose_batch(int crop) const;
  std::string describe_plan(const std::string& plan) const;
  StepMemory memory_for(const Recipe& candidate) const;

  Stopwatch clock_;
  ExperimentKind kind_;
  bool is_format_1_;
};

}  // namespace gyrus
