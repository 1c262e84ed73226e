#pragma once

#include <functional>
#include <optional>
#include <string>

#include "optim/training_step.h"

namespace gyrus {

// Training stops after `checks` checks in a row that do not beat the best loss by more than `tolerance`.
struct Patience {
  int checks = 0;
  double tolerance = 0;
};

// When the loop's state is saved, apart from on a signal.
struct SavePolicy {
  int every_steps = 0;  // 0: by time
  double seconds = 30;  // stretched up to ten minutes, so that saving takes no more than 1% of the time
};

struct TrainingPlan {
  std::string name;  // for the progress line
  int steps = 0;     // the most
  float rate = 0;
  bool anneal = true;   // warm up, then decay by a cosine; else the rate is constant
  int check_every = 0;  // steps; the last step is checked too. 0: never
  // With this, the weights of the best check are kept; the starting weights compete too.
  std::optional<Patience> patience;
  SavePolicy saving{};
  int earlier_steps = 0;  // of the model, which messages and `saving` count on from
};

struct LogEntry {
  int step = 0;
  double loss = 0;  // the mean since the entry before
  double rate = 0;
  std::optional<double> validation_loss;
};

// What the loop itself carries from one step to the next.
struct LoopState {
  int step = 0;
  int logged_step = 0;
  double unlogged_loss = 0;  // the sum since then

  std::optional<double> best_loss;  // this and the rest are for early stopping
  int best_step = 0;
  int checks_waited = 0;
  Arrays best_weights;
};

// A checkpoint: all that is needed to resume with the same bits. Batches depend on the step alone, so the
// sampler has no state.
struct Snapshot {
  LoopState loop;
  Arrays weights;
  AdamState adam;
};

// The callbacks through which the loop reaches data and files. In a process group they are called only on
// rank 0.
struct TrainingHooks {
  // Returns a validation loss, if it has one. If it throws Interrupted, it is called again on resuming.
  std::function<std::optional<double>(int step)> check;
  std::function<void(const LogEntry&)> log;
  std::function<void(Snapshot)> save;  // its values are all finite
  // The steps that the plan is to have in all, once so many are done. Asked at the start and at each log
  // entry.
  std::function<int(int step)> revise{};
};

struct TrainingOutcome {
  int steps = 0;
  int kept_step = 0;  // whose weights the store now holds
};

// A loss or a weight is no longer finite.
struct Diverged : Error {
  using Error::Error;

  Arrays last_good_weights;  // empty if the loop has met none
  int last_good_step = 0;    // counted on from `earlier_steps`
};

// The one training loop. Throws Diverged, and Interrupted once it has saved.
TrainingOutcome train(TrainingStep& step, const TrainingPlan& plan, const TrainingHooks& hooks,
                      std::optional<Snapshot> resumed = {});

}  // namespace gyrus
