#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/named_list.h"
#include "training/experiment.h"

// Trains one model on one split and scores it, which `train` does for each fold and `grade` for each arm too.
namespace gyrus {

// A case's Dice on the scan's grid, after post-processing, over the voxels whose labels are known.
struct CaseDice {
  int index = 0;       // in the cohort
  int progress = 100;  // per cent of training
  bool is_seen = false;
  NamedList<double> dice;  // by region

  double mean() const;
};

struct TrainingJob {
  std::string title;
  Path folder;
  Model start;
  CaseIndices train, test;
  int steps = 0;
  int curve_points = 1;  // how often the test cases are scored; before the end, in one plane only
  bool scores_start = false;
  std::function<void(const LineChart& curve)> on_refresh{};  // for a report of several jobs
  int folds_left = 0;  // this one included; if set, the job keeps to its share of --minutes by the clock

  // The scans that it segments once it has trained.
  double closing_scans(const Cohort& cohort) const;

  // Makes it a model of one grade, trained and tested on that grade's cases.
  void keep_grade(const Cohort& cohort, Grade grade);
};

// Writes checkpoint.h5, log.csv, scores.csv, report.html and, last, model.h5. If they are whole, does
// nothing.
void run_job(const Experiment& experiment, TrainingJob job);

// The scores that a job has left in its folder, or nothing unless it is finished. If this `is_final`, it
// refuses a damaged model or scores.
std::optional<std::vector<CaseDice>> finished_scores(const TrainingJob& job, const Cohort& cohort,
                                                     bool is_final);

// Mean Dice by region, before and after training, for unseen and seen cases apart.
Table dice_table(const std::vector<CaseDice>& scores);
// Of the final scores.
DistributionChart dice_chart(const Cohort& cohort, const std::vector<CaseDice>& scores);

}  // namespace gyrus
