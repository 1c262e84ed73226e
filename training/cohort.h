#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/cache/cache_folder.h"
#include "data/sampling/resident.h"
#include "data/tables/splits.h"
#include "training/options.h"

namespace gyrus {

// A split, and the folder inside the run's where its results go.
struct Fold {
  Path folder;  // empty if there is only one
  Split split;
  bool is_wanted = true;  // by --fold
};

// The cases of an experiment: found, checked, split and loaded.
struct Cohort {
  Dataset data;
  LabelScheme scheme;
  std::vector<Fold> folds;
  std::optional<CacheFolder> cache;
  std::vector<Scan> scans;  // as data.cases

  // `default_folds` applies when no option says how to split; 0 trains on every case. A run of format 1 keeps
  // its split, which knew neither visits in names nor copies.
  Cohort(const ExperimentOptions& options, int default_folds, bool is_format_1 = false);
  // Also gives the cases their content, and splits them again if some turn out to be copies.
  void load(const Preprocessing& preprocessing);
  // Gives the cases the content of their patients' visits that --cases has left out too.
  void find_other_visits(const std::vector<std::string>& modalities);

  std::vector<Example> examples(const CaseIndices& indices) const;
  CaseIndices of_grade(const CaseIndices& indices, Grade grade) const;
  // Empty if the grade has enough cases.
  std::string few_cases_warning(Grade grade) const;
  // Refuses cases of unknown grade, and a training side without one of `needed`. Warns of few cases.
  void require_grades(const std::vector<Grade>& needed) const;

 private:
  std::function<std::vector<Fold>(const std::vector<Case>&)> split_;
  std::vector<Case> every_case_;
  bool is_format_1_;
};

}  // namespace gyrus
