#pragma once

#include "models/model.h"
#include "training/cohort.h"

namespace gyrus {

// The model before training: from random weights, from ImageNet's (--weights) or from an earlier run
// (--from). A parent also passes on its network, its preprocessing and the cases that it has seen.
Model starting_model(const ExperimentOptions& options, const Cohort& cohort, Net default_net,
                     bool takes_grade = false);

// The same model with the grade as an input, at first with no effect.
Model with_grade_input(Model model);

}  // namespace gyrus
