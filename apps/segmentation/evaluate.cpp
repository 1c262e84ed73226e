#include "apps/segmentation/evaluate.h"

#include "base/log.h"
#include "eval/scoring/summary.h"

namespace gyrus {

int run_evaluate(const EvaluateOptions& options) {
  const Evaluation evaluation = evaluate(options);
  inform("Patients: {}\nLesions:  told apart by the rules of BraTS {}", evaluation.patients,
         evaluation.edition.name);
  if (!evaluation.cases.empty()) fmt::print("{}", summary_table(evaluation).text());
  if (!evaluation.controls.empty()) fmt::print("{}", controls_table(evaluation).text());
  inform("Report: {}", (options.out / evaluation_report_name(options.out)).string());
  return evaluation.problems.empty() ? 0 : 2;
}

}  // namespace gyrus
