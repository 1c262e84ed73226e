#pragma once

#include "data/preparation/inspection.h"
#include "eval/prediction/brain_finder.h"

namespace gyrus {

struct InspectOptions : InspectionSettings {
  RawSettings raw;
  bool json = false;
  Path out;  // for pictures of the end slices of each range in `slices`; empty for none
};

// Of an image, a model file or a data set. Returns 2 if it finds a problem.
int run_inspect(const InspectOptions& options);

}  // namespace gyrus
