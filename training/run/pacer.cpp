#include "training/run/pacer.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gyrus {

Pacer::Pacer(std::vector<Revision> recorded, std::optional<TimeBudget> budget,
             std::function<void(const std::vector<Revision>&)> record)
    : revisions_(std::move(recorded)), budget_(budget), record_(std::move(record)) {}

void Pacer::begin_phase(int phase, int planned_steps, double seconds) {
  phase_ = phase;
  planned_ = planned_steps;
  planned_so_far_ += planned_steps;
  marks_ = {{0, seconds}};
}

int Pacer::steps_after(int step, double seconds) {
  const auto current = [&] {
    int steps = planned_;
    for (const Revision& revision : revisions_) {
      if (revision.phase == phase_ && revision.step <= step) steps = revision.steps;
    }
    return steps;
  };
  if (budget_ && step > 0) revise({step, seconds}, current());
  return current();
}

void Pacer::revise(const Mark& now, int steps) {
  // The speed is that of the last twentieth of the budget: long enough to be steady, and still recent.
  const double window = budget_->seconds / 20;
  while (marks_.size() > 1 && now.seconds - marks_[1].seconds >= window) marks_.erase(marks_.begin());
  const Mark since = marks_.front();
  marks_.push_back(now);
  if (now.seconds - since.seconds < window || now.step >= steps) return;

  const double speed = (now.step - since.step) / (now.seconds - since.seconds);
  const double share = std::min(1.0, static_cast<double>(planned_so_far_) / budget_->planned_steps);
  const double deadline = share * seconds_for_training(budget_->seconds, budget_->closing_steps / speed);
  const double left = std::clamp((deadline - now.seconds) * speed, 1.0, 1e9);
  // A change by less than 1% is noise, and would only lengthen the record.
  if (std::abs(now.step + left - steps) <= std::max(0.01 * steps, 1.0)) return;
  revisions_.push_back({phase_, now.step, now.step + static_cast<int>(left)});
  record_(revisions_);
}

}  // namespace gyrus
