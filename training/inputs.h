#pragma once

#include "training/cohort.h"
#include "training/run/run_folder.h"

namespace gyrus {

// What a command asks of its experiment, whatever the options.
struct ExperimentKind {
  const Architecture* architecture = nullptr;  // if no option says; null lets the task decide
  int folds = 0;                               // likewise
  std::vector<Grade> needed_grades{};
  bool injects_grade = false;      // into every model
  bool trains_classifier = false;  // and MIL, which both tell only foreground from background

  // For each process. Normalisation needs two samples, and it would cancel a grade that they all share.
  int least_batch() const { return needed_grades.size() > 1 ? 4 : 2; }
};

// All that training reads.
struct Inputs {
  Cohort cohort;
  Model start;
  bool is_format_1 = false;  // of the run that this call resumes
};

// Finds and splits the cases, settles the task, loads the scans, and sets the network up for them.
Inputs load_inputs(const ExperimentOptions& options, const ExperimentKind& kind, const EarlierRun& earlier,
                   bool on_gpu);

}  // namespace gyrus
