#include "training/cross_validation.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "training/weak/self_training.h"

namespace gyrus {
namespace {

std::vector<Grade> needed_grades(GradeUse use) {
  if (use == GradeUse::kIgnore) return {};
  if (use == GradeUse::kInject) return {Grade::kHigh, Grade::kLow};
  return {use == GradeUse::kOnlyHigh ? Grade::kHigh : Grade::kLow};
}

class CrossValidation : public Protocol {
 public:
  CrossValidation(const Experiment& experiment, GradeUse grade_use)
      : experiment_(experiment), cohort_(experiment.cohort), grade_use_(grade_use) {
    for (const Fold& fold : cohort_.folds) {
      require_something_to_learn(cohort_.examples(job_for(fold).train), experiment.start.spec,
                                 !experiment.options.model.from.empty());
    }
  }

  int choose_steps() const override {
    const Budget& budget = experiment_.options.budget;
    if (budget.steps > 0) return budget.steps;
    const TrainingJob job = job_for(cohort_.folds[0]);
    const std::vector<Example> examples = cohort_.examples(job.train);
    if (budget.minutes == 0) return steps_for_passes(budget.passes, experiment_.recipe, examples);

    // A short trial will do, since each fold then keeps to its time by the clock.
    const Pace pace = experiment_.measure_pace(2);
    double scans = job.closing_scans(cohort_) + static_cast<double>(job.scores_start ? job.test.size() : 0);
    if (has_weak_labels(examples)) scans += self_training_scans(examples, Network(job.start.spec));
    return steps_within(experiment_.seconds_for_a_fold(), scans, pace);
  }

  std::string describe(int steps) const override {
    return fmt::format("{} steps at a rate of {:g}", steps, experiment_.recipe.rate);
  }

  void train(const Fold& fold, std::size_t /*arm*/, int steps) override {
    TrainingJob job = job_for(fold);
    job.steps = steps;
    job.folds_left = static_cast<int>(experiment_.assignment.names().size()) - folds_done_++;
    if (cohort_.folds.size() > 1) {
      job.on_refresh = [&](const LineChart& curve) {
        experiment_.folder.write_shared(kReportFile, overview(gather()).chart(curve).html());
      };
    }
    run_job(experiment_, std::move(job));
  }

  void conclude(int /*steps*/) override {
    const RunFolder& run = experiment_.folder;
    const Results results = gather(true);
    if (cohort_.folds.size() > 1) run.write_shared(kReportFile, overview(results).html());
    if (results.folds < std::ssize(cohort_.folds))
      fmt::print("{} of {} folds are finished:\n", results.folds, cohort_.folds.size());
    if (!results.scores.empty()) fmt::print("{}", dice_table(results.scores).text());
    inform("Report: {}\nNext:   gyrus predict DATA --model {} --out DIR", (run.path() / kReportFile).string(),
           run.path().string());
  }

 private:
  struct Results {
    std::vector<CaseDice> scores;
    int folds = 0;
  };

  TrainingJob job_for(const Fold& fold) const {
    TrainingJob job{.title = fold.folder.empty() ? "train" : fold.folder.string(),
                    .folder = experiment_.folder.path() / fold.folder,
                    .start = experiment_.start,
                    .train = fold.split.train,
                    .test = fold.split.test,
                    .scores_start = !experiment_.options.model.from.empty()};
    if (const std::vector<Grade> used = needed_grades(grade_use_); used.size() == 1)
      job.keep_grade(cohort_, used[0]);
    // With nothing held out, only a few training cases can show the fit. The table and the report say so.
    if (fold.split.test.empty()) {
      job.test = job.train;
      job.test.resize(std::min<std::size_t>(job.test.size(), job.scores_start ? 8 : 3));
    }
    return job;
  }

  // Of every fold that is finished now, whichever job trained it.
  Results gather(bool is_final = false) const {
    Results results;
    for (const Fold& fold : cohort_.folds) {
      const auto scores = finished_scores(job_for(fold), cohort_, is_final);
      if (!scores) continue;
      std::ranges::copy(*scores, std::back_inserter(results.scores));
      ++results.folds;
    }
    return results;
  }

  Report overview(const Results& results) const {
    Report report("Cross-validation");
    report.paragraph(
        fmt::format("{} of {} folds are finished. Each has its curves and pictures in its own folder.",
                    results.folds, cohort_.folds.size()));
    if (!results.scores.empty())
      report.table(dice_table(results.scores)).chart(dice_chart(cohort_, results.scores));
    return report;
  }

  const Experiment& experiment_;
  const Cohort& cohort_;
  GradeUse grade_use_;
  int folds_done_ = 0;
};

}  // namespace

void train_folds(const ExperimentOptions& options, const Compute& compute, ProcessGroup& group,
                 GradeUse grade_use) {
  Experiment experiment(
      options, compute, group,
      {.needed_grades = needed_grades(grade_use), .injects_grade = grade_use == GradeUse::kInject});
  CrossValidation protocol(experiment, grade_use);
  experiment.run(protocol);
}

}  // namespace gyrus
