#pragma once

#include <optional>

#include "data/label_scheme.h"
#include "eval/prediction/brain_finder.h"

namespace gyrus {

struct PrepareOptions {
  Path data;
  Path out;
  Path cases;
  std::optional<LabelScheme> labels;
  RawSettings raw;
  bool keeps_skulls = false;
};

// Writes each case as `predict` and `train` see it, before its voxel size is changed and it is normalised.
int run_prepare(const PrepareOptions& options);

}  // namespace gyrus
