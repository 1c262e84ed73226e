#include "apps/segmentation/train.h"

#include <cmath>

#include "apps/distributed.h"
#include "base/log.h"
#include "training/supervised.h"
#include "training/weak/self_training.h"

namespace gyrus {
namespace {

int choose_steps(const Experiment& experiment, const TrainingJob& job) {
  const ExperimentOptions& options = experiment.options;
  if (options.steps > 0) return options.steps;
  const std::vector<Example> examples = experiment.cohort.examples(job.train);
  if (options.minutes == 0) {
    return static_cast<int>(std::ceil(options.passes * steps_per_pass(experiment.recipe, examples)));
  }
  const Pace pace = experiment.measure_pace();
  double scans = static_cast<double>(job.test.size() * (job.scores_start ? 2 : 1));
  if (has_weak_labels(examples)) scans += self_training_scans(examples, Network(job.start.spec));
  return steps_within(experiment.seconds_for_a_fold(), scans, pace);
}

std::vector<Grade> needed_grades(const std::string& grade) {
  if (grade.empty()) return {};
  return grade == "inject" ? std::vector{Grade::kHigh, Grade::kLow} : std::vector{find_grade(grade).value()};
}

TrainingJob job_for(const Experiment& experiment, const Fold& fold, const std::string& grade) {
  TrainingJob job{.title = fold.folder.empty() ? "train" : fold.folder.string(),
                  .folder = experiment.folder.path() / fold.folder,
                  .start = experiment.start,
                  .train = fold.split.train,
                  .test = fold.split.test,
                  .scores_start = !experiment.options.from.empty()};
  if (const std::vector<Grade> used = needed_grades(grade); used.size() == 1)
    job.keep_grade(experiment.cohort, used[0]);
  // With nothing held out, only a few training cases can show the fit. The table and the report say so.
  if (fold.split.test.empty())
    job.test.assign(
        job.train.begin(),
        job.train.begin() + std::min<std::ptrdiff_t>(std::ssize(job.train), job.scores_start ? 8 : 3));
  return job;
}

// Of every fold that is finished now, whichever job trained it.
struct Results {
  std::vector<CaseDice> scores;
  int folds = 0;
};

Results gather(const Experiment& experiment, const std::string& grade, bool is_final = false) {
  Results results;
  for (const Fold& fold : experiment.cohort.folds) {
    const TrainingJob job = job_for(experiment, fold, grade);
    const auto scores = finished_scores(job, experiment.cohort, is_final);
    if (!scores) continue;
    std::ranges::copy(*scores, std::back_inserter(results.scores));
    ++results.folds;
  }
  return results;
}

Report overview(const Cohort& cohort, const Results& results) {
  Report report("Cross-validation");
  report.paragraph(
      fmt::format("{} of {} folds are finished. Each has its curves and pictures in its own folder.",
                  results.folds, cohort.folds.size()));
  if (!results.scores.empty())
    report.table(dice_table(results.scores)).chart(dice_chart(cohort, results.scores));
  return report;
}

}  // namespace

int run_train(const TrainOptions& options) {
  ProcessGroup& group = join_process_group(options.experiment.alone);
  const Compute compute = open_compute(options.device, options.experiment, group);
  Experiment experiment(options.experiment, compute, group,
                        {Net::kCompact, 0, needed_grades(options.grade), options.grade == "inject"});
  const Cohort& cohort = experiment.cohort;
  for (const Fold& fold : cohort.folds) {
    const std::vector<Example> examples = cohort.examples(job_for(experiment, fold, options.grade).train);
    require_something_to_learn(examples, experiment.start.spec, !options.experiment.from.empty());
  }
  const std::optional<int> steps = experiment.begin(
      [&] { return choose_steps(experiment, job_for(experiment, cohort.folds[0], options.grade)); },
      [&](int total) { return fmt::format("{} steps at a rate of {:g}", total, experiment.recipe.rate); });
  if (!steps) return 0;

  const RunFolder& run = experiment.folder;
  const bool has_folds = cohort.folds.size() > 1;
  auto folds_left = static_cast<int>(experiment.assignment.names().size());
  for (const Fold& fold : cohort.folds) {
    if (!experiment.assignment.has(fold)) continue;
    TrainingJob job = job_for(experiment, fold, options.grade);
    job.steps = *steps;
    job.folds_left = folds_left--;
    if (has_folds) {
      job.on_refresh = [&](const LineChart& curve) {
        run.write_shared(kReportFile,
                         overview(cohort, gather(experiment, options.grade)).chart(curve).html());
      };
    }
    run_job(experiment, std::move(job));
  }
  if (!experiment.joins_results()) return experiment.leave_results();

  const Results results = gather(experiment, options.grade, true);
  if (has_folds) run.write_shared(kReportFile, overview(cohort, results).html());
  if (results.folds < std::ssize(cohort.folds))
    fmt::print("{} of {} folds are finished:\n", results.folds, cohort.folds.size());
  if (!results.scores.empty()) fmt::print("{}", dice_table(results.scores).text());
  inform("Report: {}\nNext:   gyrus predict DATA --model {} --out DIR", (run.path() / kReportFile).string(),
         run.path().string());
  return 0;
}

}  // namespace gyrus
