#pragma once

#include <string>

#include "training/supervised.h"

namespace gyrus {

// What `train` does with the grade of each case.
enum class GradeUse : std::uint8_t { kIgnore, kInject, kOnlyHigh, kOnlyLow };

// Trains one model for each fold, or a single one, and scores it on the cases that were held out.
void train_folds(const ExperimentOptions& options, const Compute& compute, ProcessGroup& group,
                 GradeUse grade_use = GradeUse::kIgnore);

}  // namespace gyrus
