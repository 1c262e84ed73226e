#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/named_list.h"
#include "data/layouts/dataset.h"
#include "eval/scoring/metrics.h"

namespace gyrus {

struct EvaluationSettings {
  Path predictions;
  Path data;
  Path out;
  std::optional<Path> cases;          // a list; by default those that `predict` was asked for, else all
  std::optional<LabelScheme> labels;  // the truth's scheme, if not the layout's
  std::optional<LabelScheme> prediction_labels;  // the scheme of a folder with no record, if not the truth's
  std::uint64_t seed = 0;                        // of the bootstrap
  Path controls;                                 // a list of cases that have no tumour, and need no mask
  std::string challenge;  // the Edition whose lesion-wise rules apply, if not the data set's
};

struct CaseScores {
  std::string id;
  Grade grade = Grade::kUnknown;
  bool seen = false;     // in training: kept out of the headline figures
  bool missing = false;  // it has no usable prediction, and so the worst scores
  NamedList<Scores> regions;
  std::string patient;

  bool is_miss(std::string_view region) const { return missing || regions.at(region).is_miss(); }
};

struct Evaluation {
  std::vector<Region> regions;       // both predicted and labelled
  std::vector<CaseScores> cases;     // sorted by id
  std::vector<CaseScores> controls;  // apart, since an empty truth has a Dice of 0 or 1
  // Cases with no usable prediction or truth. Any of these makes the command fail.
  std::vector<std::string> problems;
  std::vector<std::string> warnings;
  std::string model;  // empty without a record
  std::uint64_t seed = 0;
  Edition edition;
  std::string patients;  // what counted as one
};

// report.html, except in a folder of predictions, where that is the list of patients.
const char* evaluation_report_name(const Path& out);

// Scores a folder of masks, and writes cases.csv, summary.json and report.html. Logs the problems and
// warnings. Throws InputError only for what concerns every case.
Evaluation evaluate(const EvaluationSettings& settings);

}  // namespace gyrus
