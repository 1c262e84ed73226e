#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

namespace gyrus {

// A change to a model's schedule: after `step` steps of phase number `phase`, that phase is to have `steps`.
struct Revision {
  int phase = 0, step = 0, steps = 0;
};

// The time that one model's training may take.
struct TimeBudget {
  double seconds = 0;
  int planned_steps = 0;     // of all its phases
  double closing_steps = 0;  // the work after the last of them, such as scoring, counted in steps
};

// What is left of `seconds` for training. It gets at least half, even if the `other` work then overruns.
inline double seconds_for_training(double seconds, double other) {
  return std::max(seconds - other, seconds / 2);
}

// Keeps a run under --minutes on time while the machine's speed drifts, by changing the number of steps in
// each phase. The revisions decide the rate of every step, so with them the run can be repeated.
class Pacer {
 public:
  // Follows `recorded`. With a budget it also makes revisions of its own, and gives `record` all so far.
  Pacer(std::vector<Revision> recorded, std::optional<TimeBudget> budget,
        std::function<void(const std::vector<Revision>&)> record);

  // `seconds`, here and below, are since the budget began.
  void begin_phase(int phase, int planned_steps, double seconds);
  // The steps that the phase is to have, now that `step` are done.
  int steps_after(int step, double seconds);

 private:
  struct Mark {
    int step;
    double seconds;
  };
  void revise(const Mark& now, int steps);

  std::vector<Revision> revisions_;
  std::optional<TimeBudget> budget_;
  std::function<void(const std::vector<Revision>&)> record_;
  int phase_ = 0, planned_ = 0, planned_so_far_ = 0;
  std::vector<Mark> marks_;  // of this phase
};

}  // namespace gyrus
