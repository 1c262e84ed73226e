#pragma once

#include "eval/reports/report.h"
#include "eval/scoring/evaluation.h"
#include "eval/scoring/scoring_task.h"

namespace gyrus {

// Reads the best, the median and the worst case again to draw them.
Report evaluation_report(const Evaluation& evaluation, const ScoringTask& task,
                         const EvaluationSettings& settings);

}  // namespace gyrus
