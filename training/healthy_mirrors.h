#pragma once

#include <deque>
#include <span>
#include <vector>

#include "data/resident.h"

namespace gyrus {

// Tumour-free brains, made from the training scans. In every scan that a model learns from, the brightest
// part is tumour, and the tumour widens the deviation by which the rest is z-scored. So a model that has seen
// only those marks the bright spots of a healthy brain. Here a hemisphere without tumour is mirrored over the
// other one and z-scored anew.
class HealthyMirrors {
 public:
  // From those of the examples whose labels are all known and whose tumour keeps to one side.
  HealthyMirrors(std::span<const Example> examples, Normalisation normalisation);

  // The examples and then their mirrors, which last as long as this object.
  const std::vector<Example>& with_examples() const { return examples_; }

 private:
  std::deque<Scan> scans_;
  std::vector<Example> examples_;
};

}  // namespace gyrus
