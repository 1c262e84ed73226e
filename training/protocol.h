#pragma once

#include <string>
#include <vector>

#include "training/run/assignment.h"

namespace gyrus {

// What a command does with an experiment's folds. Experiment::run calls these in order, and shares the work
// among jobs. An arm is one of the ways to train that the experiment compares.
class Protocol {
 public:
  virtual ~Protocol() = default;

  virtual std::vector<ArmShare> arms() const { return {{}}; }
  // The steps of a fold, unless an earlier call has chosen them.
  virtual int choose_steps() const = 0;
  // For the user, such as "1000 steps at a rate of 0.01".
  virtual std::string describe(int steps) const = 0;
  // For each arm of each fold that this job has.
  virtual void train(const Fold& fold, std::size_t arm, int steps) = 0;
  // For the job that gathers the results of all: writes the tables and the report.
  virtual void conclude(int steps) = 0;
};

}  // namespace gyrus
