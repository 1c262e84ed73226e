#pragma once

#include <optional>

#include "models/model.h"
#include "training/cohort.h"

// The model before training: from random weights, from ImageNet's or from an earlier run, its parent.
namespace gyrus {

std::optional<Model> read_parent(const ModelOptions& options);

// The architecture and the task. A parent passes on its own architecture and preprocessing, and the cases
// that it has seen. Without any other word, brain tumours get `compact` and other tasks `unet3d`.
ModelSpec choose_spec(const ExperimentOptions& options, const Cohort& cohort,
                      const std::optional<Model>& parent, const Architecture* usual);

// With the weights to start from.
Model starting_model(ModelSpec spec, const ExperimentOptions& options, std::optional<Model> parent,
                     bool takes_grade = false);

// The same model with the grade as an input, at first with no effect.
Model with_grade_input(Model model);

}  // namespace gyrus
