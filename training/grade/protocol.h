#pragma once

#include "training/experiment.h"

namespace gyrus {

// The experiment of Meier et al. 2019: on the same folds, a baseline, a model for each grade, and one that is
// told the grade. The test folds are scored `curve_points` times in the course of training.
void compare_grade_arms(const ExperimentOptions& options, const Compute& compute, ProcessGroup& group,
                        int curve_points);

}  // namespace gyrus
