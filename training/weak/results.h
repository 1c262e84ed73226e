#pragma once

#include <string>
#include <vector>

#include "eval/reports/report.h"
#include "training/case_pictures.h"
#include "training/weak/scores.h"
#include "training/weak/studies.h"

namespace gyrus {

// What a weak-supervision experiment has found so far, over its folds.
class WeakResults {
 public:
  struct Row {
    Arm arm;
    int contours = 0;                     // in the latest fold, as are the steps
    int steps = 0;                        // of the last stage
    std::vector<double> validation_dice;  // by fold
    SliceScores test;
  };

  Row& row(const Arm& arm);
  void add_curve(LineChart curve) { curves_.push_back(std::move(curve)); }
  void add_note(std::string note) { notes_.push_back(std::move(note)); }
  // Pictures of the best, median and worst test case.
  void add_cases(const Cohort& cohort, const CaseIndices& test, std::span<const Labelling> predicted);
  // Pictures of the slices whose Dice the weak stage raised most and lowered most.
  void add_changes(const Cohort& cohort, const CaseIndices& test, std::span<const Labelling> before,
                   std::span<const Labelling> after);

  Table table() const;
  Report report() const;

 private:
  std::vector<Row> rows_;
  std::vector<LineChart> curves_;
  std::vector<std::string> notes_;
  std::vector<CaptionedPng> cases_, changes_;
};

}  // namespace gyrus
