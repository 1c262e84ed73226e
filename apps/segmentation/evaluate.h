#pragma once

#include "eval/scoring/evaluation.h"

namespace gyrus {

using EvaluateOptions = EvaluationSettings;

int run_evaluate(const EvaluateOptions& options);

}  // namespace gyrus
