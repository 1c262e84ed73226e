#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/model.h"
#include "training/run/training_log.h"
#include "weights/model_file.h"

namespace gyrus {

// How far one model's training has come. A phase is one call of the training loop.
struct Checkpoint {
  // Whose it is: the run, and inside the run's folder this file and the folder of the model.
  std::string run, file, folder;

  std::vector<TrainingOutcome> finished_phases;
  Arrays settled_weights;  // as the last of those left them
  std::optional<Snapshot> open_phase;
  TrainingLog training_log;

  int steps() const;
};

// A model file too, of the latest weights. `start` gives the description, and the arrays that a phase lacks.
// docs/weights.md has the layout.
ModelFile to_file(Checkpoint checkpoint, const Model& start, int earlier_steps);

// Refuses, as `path`, a file that is no checkpoint or one of a newer format.
Checkpoint to_checkpoint(const Path& path, ModelFile file);

}  // namespace gyrus
