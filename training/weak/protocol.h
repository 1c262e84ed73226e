#pragma once

#include "training/experiment.h"
#include "training/weak/stages.h"
#include "training/weak/studies.h"

namespace gyrus {

// The experiment of Pavlov et al. 2019: each arm goes through its stages on each fold, and the first arm
// gives the fold its model.
void compare_weak_arms(const ExperimentOptions& options, const Compute& compute, ProcessGroup& group,
                       const std::vector<Arm>& arms, const StageSettings& settings);

}  // namespace gyrus
