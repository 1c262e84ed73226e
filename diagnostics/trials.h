#pragma once

#include "optim/training_step.h"

// Measurements of a model that leave it as it was.
namespace gyrus {

// The seconds per step in the slower of the last two thirds of a trial of about `seconds`. The first is left
// out: a processor that has been idle is faster for a while.
double time_step(TrainingStep& step, double seconds);

// An objective's mean over its first `batches` batches, in inference mode.
class ValidationLoss {
 public:
  ValidationLoss(const ParameterStore& store, const Objective& objective, int batches, Fusion fusion);
  double operator()();

 private:
  Graph graph_;
  Tensor state_, loss_;
  Program program_;
  int batches_;
};

}  // namespace gyrus
