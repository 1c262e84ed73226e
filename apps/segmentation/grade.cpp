#include "apps/segmentation/grade.h"

#include <cmath>

#include "apps/distributed.h"
#include "base/log.h"
#include "training/grade/results.h"
#include "training/starting_model.h"

namespace gyrus {
namespace {

constexpr int kPaperFolds = 5;
constexpr int kWholeArms = 3;  // the two stratified arms add up to one

// The baseline's steps in the first fold. Every other model gets as many per training case.
int choose_steps(const Experiment& experiment, int curve_points) {
  const ExperimentOptions& options = experiment.options;
  const Split& split = experiment.cohort.folds[0].split;
  if (options.steps > 0) return options.steps;
  if (options.minutes == 0) {
    return static_cast<int>(std::ceil(
        options.passes * steps_per_pass(experiment.recipe, experiment.cohort.examples(split.train))));
  }
  const double scans = static_cast<double>(split.test.size()) * (1 + (curve_points - 1) / 3.0);
  const Pace pace = experiment.measure_pace();
  return steps_within(experiment.seconds_for_a_fold() / kWholeArms, scans, pace);
}

Path folder_of(const Fold& fold, GradeArm arm) {
  return fold.folder.empty() ? Path(name(arm)) : name(arm) / fold.folder;
}

TrainingJob job_for(const Experiment& experiment, const Fold& fold, GradeArm arm) {
  const Path folder = folder_of(fold, arm);
  TrainingJob job{folder.string(), experiment.folder.path() / folder, experiment.start, fold.split.train,
                  fold.split.test};
  if (arm == GradeArm::kHigh) job.keep_grade(experiment.cohort, Grade::kHigh);
  if (arm == GradeArm::kLow) job.keep_grade(experiment.cohort, Grade::kLow);
  if (arm == GradeArm::kTypeAware) job.start = with_grade_input(job.start);
  return job;
}

std::vector<ArmShare> arm_shares(const Experiment& experiment) {
  const Fold& fold = experiment.cohort.folds[0];
  std::vector<ArmShare> shares;
  for (const GradeArm arm : kGradeArms) {
    const auto cases = static_cast<double>(job_for(experiment, fold, arm).train.size());
    shares.push_back(
        {std::string(name(arm)), cases / static_cast<double>(fold.split.train.size()) / kWholeArms});
  }
  return shares;
}

// Of every model that is finished now, whichever job trained it.
GradeResults gather(const Experiment& experiment, bool is_final = false) {
  GradeResults results(experiment.cohort);
  for (const Fold& fold : experiment.cohort.folds) {
    for (const GradeArm arm : kGradeArms) {
      if (const auto scores = finished_scores(job_for(experiment, fold, arm), experiment.cohort, is_final))
        results.add(arm, *scores);
    }
  }
  return results;
}

}  // namespace

int run_grade(const GradeOptions& options) {
  ProcessGroup& group = join_process_group(options.experiment.alone);
  const Compute compute = open_compute(options.device, options.experiment, group);
  Experiment experiment(options.experiment, compute, group,
                        {Net::kCompact, kPaperFolds, {Grade::kHigh, Grade::kLow}});
  experiment.require_unseen_tests();
  const Cohort& cohort = experiment.cohort;
  const RunFolder& run = experiment.folder;
  experiment.assignment = {cohort.folds, experiment.shard, arm_shares(experiment)};
  const auto per_case = [&](int steps) {
    return steps / static_cast<double>(cohort.folds[0].split.train.size());
  };
  const std::optional<int> steps = experiment.begin(
      [&] { return choose_steps(experiment, options.curve_points); },
      [&](int total) {
        return fmt::format("four arms, {:.1f} steps for each training case", per_case(total));
      });
  if (!steps) return 0;

  for (const Fold& fold : cohort.folds) {
    for (const GradeArm arm : kGradeArms) {
      if (!experiment.assignment.has(fold, static_cast<std::size_t>(arm))) continue;
      TrainingJob job = job_for(experiment, fold, arm);
      job.steps = std::max(
          1, static_cast<int>(std::lround(per_case(*steps) * static_cast<double>(job.train.size()))));
      job.curve_points = options.curve_points;
      job.on_refresh = [&](const LineChart& curve) {
        run.write_shared(kReportFile,
                         gather(experiment).report().heading("Now training").chart(curve).html());
      };
      run_job(experiment, std::move(job));
    }
  }
  if (!experiment.joins_results()) return experiment.leave_results();

  GradeResults results = gather(experiment, true);
  results.add_pictures(experiment);
  run.write_shared(kReportFile, results.report().html());
  run.write_shared(kTableFile, results.table().csv());
  fmt::print("{}", results.table().text());
  inform("Report: {}", (run.path() / kReportFile).string());
  return 0;
}

}  // namespace gyrus
