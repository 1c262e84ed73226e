#include "training/grade/protocol.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "training/grade/results.h"
#include "training/setup/starting_model.h"

namespace gyrus {
namespace {

constexpr int kPaperFolds = 5;
constexpr int kWholeArms = 3;  // the two stratified arms add up to one

class GradeProtocol : public Protocol {
 public:
  GradeProtocol(const Experiment& experiment, int curve_points)
      : experiment_(experiment), cohort_(experiment.cohort), curve_points_(curve_points) {
    experiment.require_unseen_tests();
  }

  std::vector<ArmShare> arms() const override {
    std::vector<ArmShare> shares;
    for (const GradeArm arm : kGradeArms) {
      const auto cases = static_cast<double>(job_for(cohort_.folds[0], arm).train.size());
      shares.push_back({std::string(name(arm)), cases / baseline_cases() / kWholeArms});
    }
    return shares;
  }

  // The baseline's steps in the first fold. Every other model gets as many for each training case.
  int choose_steps() const override {
    const Budget& budget = experiment_.options.budget;
    const Split& split = cohort_.folds[0].split;
    if (budget.steps > 0) return budget.steps;
    if (budget.minutes == 0)
      return steps_for_passes(budget.passes, experiment_.recipe, cohort_.examples(split.train));
    const double scans = job_for(cohort_.folds[0], GradeArm::kBaseline).closing_scans(cohort_) +
                         static_cast<double>(split.test.size()) * (curve_points_ - 1) / 3;
    const Pace pace = experiment_.measure_pace();
    return steps_within(experiment_.seconds_for_a_fold() / kWholeArms, scans, pace);
  }

  std::string describe(int steps) const override {
    return fmt::format("four arms, {:.1f} steps for each training case", steps / baseline_cases());
  }

  void train(const Fold& fold, std::size_t arm, int steps) override {
    TrainingJob job = job_for(fold, kGradeArms[arm]);
    job.steps = std::max(
        1, static_cast<int>(std::lround(steps / baseline_cases() * static_cast<double>(job.train.size()))));
    job.curve_points = curve_points_;
    job.on_refresh = [&](const LineChart& curve) {
      experiment_.folder.write_shared(kReportFile,
                                      gather().report().heading("Now training").chart(curve).html());
    };
    run_job(experiment_, std::move(job));
  }

  void conclude(int /*steps*/) override {
    const RunFolder& run = experiment_.folder;
    GradeResults results = gather(true);
    results.add_pictures(experiment_);
    run.write_shared(kReportFile, results.report().html());
    run.write_shared(kTableFile, results.table().csv());
    fmt::print("{}", results.table().text());
    inform("Report: {}", (run.path() / kReportFile).string());
  }

 private:
  double baseline_cases() const { return static_cast<double>(cohort_.folds[0].split.train.size()); }

  TrainingJob job_for(const Fold& fold, GradeArm arm) const {
    const Path folder = fold.folder.empty() ? Path(name(arm)) : name(arm) / fold.folder;
    TrainingJob job{folder.string(), experiment_.folder.path() / folder, experiment_.start, fold.split.train,
                    fold.split.test};
    if (arm == GradeArm::kHigh) job.keep_grade(cohort_, Grade::kHigh);
    if (arm == GradeArm::kLow) job.keep_grade(cohort_, Grade::kLow);
    if (arm == GradeArm::kTypeAware) job.start = with_grade_input(job.start);
    return job;
  }

  // Of every model that is finished now, whichever job trained it.
  GradeResults gather(bool is_final = false) const {
    GradeResults results(cohort_);
    for (const Fold& fold : cohort_.folds) {
      for (const GradeArm arm : kGradeArms) {
        if (const auto scores = finished_scores(job_for(fold, arm), cohort_, is_final))
          results.add(arm, *scores);
      }
    }
    return results;
  }

  const Experiment& experiment_;
  const Cohort& cohort_;
  int curve_points_;
};

}  // namespace

void compare_grade_arms(const ExperimentOptions& options, const Compute& compute, ProcessGroup& group,
                        int curve_points) {
  Experiment experiment(options, compute, group,
                        {.architecture = &find_architecture("compact"),
                         .folds = kPaperFolds,
                         .needed_grades = {Grade::kHigh, Grade::kLow}});
  GradeProtocol protocol(experiment, curve_points);
  experiment.run(protocol);
}

}  // namespace gyrus
