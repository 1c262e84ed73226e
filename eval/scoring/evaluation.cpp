#include "eval/scoring/evaluation.h"

#include <exception>
#include <utility>

#include "base/log.h"
#include "data/parallel.h"
#include "data/tables/text.h"
#include "eval/output_folder.h"
#include "eval/reports/evaluation_report.h"
#include "eval/scoring/scoring_task.h"
#include "eval/scoring/summary.h"

namespace gyrus {
namespace {

struct Outcome {
  std::optional<CaseScores> scored;
  std::string problem;
};

Outcome score_case(const ScoringTask& task, const Case& scan_case) {
  try {
    const MaskPair masks = task.load(scan_case);
    const Mask& truth = masks.truth;
    CaseScores scored{scan_case.id, scan_case.grade,  task.is_seen(scan_case), !masks.prediction,
                      {},           scan_case.patient};
    for (const Region& region : task.outline().regions) {
      if (task.is_whole_only(scan_case.id) && region != whole_tumour()) continue;
      scored.regions[region.name()] = masks.prediction
                                          ? score_region(truth.voxels, masks.prediction->voxels, truth.grid,
                                                         region, task.outline().edition.lesions)
                                          : score_missing(truth.voxels, truth.grid, region);
    }
    return {scored,
            masks.prediction ? "" : fmt::format("{} counts as a miss: {}", scan_case.id, masks.problem)};
  } catch (const std::exception& error) {
    return {std::nullopt, fmt::format("{} is not scored: {}", scan_case.id, error.what())};
  }
}

Evaluation score_cases(const ScoringTask& task) {
  const std::vector<Case>& cases = task.cases();
  std::vector<Outcome> outcomes(cases.size());
  parallel_with_progress("scoring", cases.size(), [&](int i) { outcomes[i] = score_case(task, cases[i]); });

  Evaluation evaluation = task.outline();
  for (Outcome& outcome : outcomes) {
    if (outcome.scored && !task.is_control(outcome.scored->id)) {
      evaluation.cases.push_back(std::move(*outcome.scored));
    } else if (outcome.scored && !outcome.scored->missing) {
      evaluation.controls.push_back(std::move(*outcome.scored));
    }
    if (!outcome.problem.empty()) evaluation.problems.push_back(std::move(outcome.problem));
  }
  std::vector<std::string> whole_only;
  for (const Case& scan_case : cases) {
    if (task.is_whole_only(scan_case.id)) whole_only.push_back(scan_case.id);
  }
  if (!whole_only.empty() && evaluation.regions != std::vector{whole_tumour()}) {
    evaluation.warnings.push_back(
        fmt::format("Core and enhancing tumour are not scored for the cases that were predicted without T1ce "
                    "({} of {}): {}",
                    whole_only.size(), cases.size(), join_few(whole_only)));
  }
  return evaluation;
}

}  // namespace

const char* evaluation_report_name(const Path& out) {
  return std::filesystem::exists(out / kRecordFile) ? "evaluation.html" : kReportFile;
}

Evaluation evaluate(const EvaluationSettings& settings) {
  const ScoringTask task(settings);
  const char* const report_file = evaluation_report_name(settings.out);
  OutputFolder out(settings.out, "evaluate", {kCasesFile, kSummaryFile, report_file});
  Evaluation evaluation = score_cases(task);

  if (const std::size_t seen = seen_cases(evaluation).cases.size(); seen > 0) {
    evaluation.warnings.push_back(
        seen == evaluation.cases.size()
            ? "The model trained on every one of these cases, so there is no headline figure. Keep some back "
              "with --holdout or --folds"
            : fmt::format(
                  "The model trained on {} of these {} cases. They stand apart from the headline figures",
                  seen, evaluation.cases.size()));
  }
  for (const std::string& warning : evaluation.warnings) warn("{}", warning);
  for (const std::string& problem : evaluation.problems) log_error(problem);

  const std::string report = evaluation_report(evaluation, task, settings).html();
  // Two evaluations never mix, and cases.csv, which `compare` reads, comes last.
  for (const char* file : {kCasesFile, kSummaryFile, report_file}) out.remove(file);
  out.write(report_file, report);
  out.write(kSummaryFile, summary_json(evaluation));
  out.write(kCasesFile, cases_table(evaluation, 6).csv());
  return evaluation;
}

}  // namespace gyrus
