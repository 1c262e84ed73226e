#pragma once

#include "training/setup/cohort.h"
#include "training/trainer.h"
#include "training/weak/next_contours.h"

namespace gyrus {

// What a trained model's masks of its own training cases show, when set against their slice labels.
struct Review {
  std::vector<float> peak_logits;  // of the cases with a tumour
  NextContours next_contours;
};

// Segments each of the cases once.
Review review_cases(Trainer& trainer, const Cohort& cohort, const CaseIndices& cases);

}  // namespace gyrus
