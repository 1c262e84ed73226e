#pragma once

#include <functional>
#include <optional>

#include "base/stopwatch.h"
#include "training/run/checkpoint.h"
#include "training/run/pacer.h"

namespace gyrus {

class Experiment;

// One model's training, with its log.csv and checkpoint.h5. It has one or more phases, each a call of the
// training loop.
//
// To resume, the caller just goes through its phases again: those that the checkpoint has finished give their
// outcome at once, and the one that was open goes on from its step. A resumed caller must therefore make the
// same decisions as before: between phases it may use only those outcomes and the weights.
class TrainingRun {
 public:
  struct Place {
    Path folder;
    Path checkpoint = folder / kCheckpointFile;  // models that follow one another may share one
    int earlier_steps = 0;                       // of those models
  };
  using Refresh = std::function<void(const TrainingLog&)>;

  // Reads the checkpoint, if there is one. The caller holds the folder's lock. `refresh` is called now and
  // then, for a report.
  // A run with a `budget` keeps to it, unless it is resumed.
  TrainingRun(const Experiment& experiment, Model start, Place place, Refresh refresh,
              std::optional<TimeBudget> budget = {});

  bool is_resumed() const { return is_resumed_; }
  const TrainingLog& training_log() const { return state_.training_log; }

  // If the checkpoint has finished the next phase, skips it, and loads the weights that the last finished
  // phase left.
  std::optional<TrainingOutcome> skip_phase(ParameterStore& store);
  // The next phase, unless it can be skipped. If it diverges, leaves last-good.h5 and throws.
  TrainingOutcome train(ParameterStore& store, const Objective& objective, TrainingPlan plan,
                        const std::function<std::optional<double>(int step)>& check);

  // Writes the log and, as the sign that the folder is finished, the model. For rank 0.
  void finish(const ParameterStore& store) const { finish(store, start_.spec); }
  // With the post-processing that was chosen after training.
  void finish(const ParameterStore& store, const ModelSpec& spec) const;

 private:
  std::optional<Checkpoint> read_checkpoint() const;
  void log(const std::string& phase, LogEntry entry);
  void save(std::optional<Snapshot> open_phase) const;
  void write_log() const;
  [[noreturn]] void keep_last_good(Diverged& failure) const;

  const Experiment& experiment_;
  Model start_;
  Place place_;
  Refresh refresh_;
  Checkpoint state_;  // its open phase only until that is taken up
  bool is_resumed_ = false;
  std::size_t next_phase_ = 0;
  double earlier_seconds_ = 0;
  std::optional<Pacer> pacer_;
  Stopwatch clock_;
  std::optional<Stopwatch> since_refresh_;
};

}  // namespace gyrus
