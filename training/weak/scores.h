#pragma once

#include <vector>

#include "eval/scoring/metrics.h"
#include "training/trainer.h"

namespace gyrus {

std::vector<Labelling> segment_all(Trainer& trainer, std::span<const Example> examples);

// Whole-tumour counts in one axial slice.
Overlap slice_overlap(const Example& example, const Labelling& predicted, int z);

// Whole-tumour scores, gathered over cases and folds.
struct SliceScores {
  std::vector<double> volume_dice;  // of cases whose every slice is known
  std::vector<double> slice_dice;   // of drawn slices in the set
  std::vector<double> clear_marks;  // for each clear slice: 1 if anything was marked

  void add(std::span<const Example> examples, std::span<const Labelling> predicted, double min_tumour);
};

// Dice over all the examples together, estimated from their drawn slices and their clear ones. False marks
// count by the share of tumour slices that were drawn, so that they weigh as they would in whole volumes.
double estimated_dice(std::span<const Example> examples, std::span<const Labelling> predicted);

}  // namespace gyrus
