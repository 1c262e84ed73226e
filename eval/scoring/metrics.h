#pragma once

#include <cstdint>

#include "data/brain/tumour.h"
#include "eval/scoring/run_mask.h"

// docs/evaluation.md defines each score.
namespace gyrus {

// Voxel counts of one region. Sum them to pool slices or cases.
struct Overlap {
  std::int64_t truth = 0;
  std::int64_t predicted = 0;
  std::int64_t both = 0;
  std::int64_t voxels = 0;  // all that were compared

  Overlap& operator+=(const Overlap& other);
  double dice() const;
  double sensitivity() const;
  double specificity() const;
};

// Leaves out the voxels whose truth is kUnlabelled.
Overlap count_overlap(LabelView truth, LabelView prediction, const Region& region);

double volume_ml(LabelView labels, const Grid& grid, const Region& region);

struct Scores {
  double dice = 0;
  double hd95 = 0;  // mm
  double lesion_dice = 0;
  double sensitivity = 0;
  double specificity = 0;
  double truth_ml = 0;
  double predicted_ml = 0;
  double lesion_hd95 = 0;  // mm

  // Exactly one of the two masks is empty.
  bool is_miss() const { return (truth_ml == 0) != (predicted_ml == 0); }
};

// Every score of one region. Where the truth is kUnlabelled, the prediction does not count.
Scores score_region(LabelView truth, LabelView prediction, const Grid& grid, const Region& region,
                    const LesionRules& rules = {});

// The worst scores, for a case that has no prediction: a missing file earns nothing, even on an empty region.
Scores score_missing(LabelView truth, const Grid& grid, const Region& region);

}  // namespace gyrus
