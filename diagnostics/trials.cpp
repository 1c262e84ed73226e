#include "diagnostics/trials.h"

#include <algorithm>

#include "base/interruption.h"
#include "base/stopwatch.h"

namespace gyrus {

double time_step(TrainingStep& step, double seconds) {
  const Arrays before = step.store().save();
  const auto mean_over = [&](double duration) {
    const Stopwatch clock;
    int steps = 0;
    do {
      step.run();
      step.store().device().synchronize();
      ++steps;
    } while (step.group().any(clock.seconds() < duration));
    return clock.seconds() / steps;
  };
  mean_over(seconds / 3);  // also touches the memory, and captures the graph on a GPU
                           // A shared machine often slows after some seconds of load, and stays slow.
  const double earlier = mean_over(seconds / 3), mean = std::max(earlier, mean_over(seconds / 3));
  step.store().load(before);
  return mean;
}

ValidationLoss::ValidationLoss(const ParameterStore& store, const Objective& objective, int batches,
                               Fusion fusion)
    : graph_(Mode::kInference, store.precision(), &store),
      state_(graph_.input(vector_shape(sizeof(op::StepState)), DType::kU8)),
      loss_(Graph::expose(objective(graph_, state_).value)),
      program_(graph_, store.device(), fusion),
      batches_(batches) {}

double ValidationLoss::operator()() {
  double total = 0;
  for (op::StepState state; state.step < batches_; ++state.step) {
    stop_if_interrupted();
    program_.write_bytes(state_, std::as_bytes(std::span(&state, 1)));
    program_.run();
    total += program_.read(loss_)[0];
  }
  return total / batches_;
}

}  // namespace gyrus
