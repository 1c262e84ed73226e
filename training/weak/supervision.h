#pragma once

#include <string>
#include <vector>

#include "training/setup/cohort.h"

namespace gyrus {

// How much of a data set's labelling an arm of the experiment may use.
struct Supervision {
  static constexpr int kAll = -1;

  int contours = kAll;    // drawn tumour slices, validation's included
  int patients = kAll;    // that those slices come from
  double min_tumour = 0;  // tumour slices where it covers less of the brain than this are left out

  // Such as "250 contours" or "all masks, 5% set".
  std::string describe() const;
  bool operator==(const Supervision&) const = default;
};

// A training side with the labels that its supervision allows. The rest are erased, so they cannot leak.
struct SupervisedSide {
  std::vector<Example> training, validation;
  int contours = 0;  // that it has in fact
};

// The validation patients are the same for any number of contours.
SupervisedSide supervise(const Cohort& cohort, const CaseIndices& side, const Supervision& supervision,
                         std::uint64_t seed);

// Of the brain in one axial slice.
double tumour_share(const Scan& scan, int z);

}  // namespace gyrus
