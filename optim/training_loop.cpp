#include "optim/training_loop.h"

#include <algorithm>
#include <cmath>

#include "base/finite.h"
#include "base/interruption.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/stopwatch.h"

namespace gyrus {
namespace {

Schedule schedule_of(const TrainingPlan& plan, int steps) {
  if (!plan.anneal) return {plan.rate};
  return {plan.rate, std::clamp(plan.steps / 20, 1, 500), steps};
}

bool are_finite(const Arrays& arrays) {
  return std::ranges::all_of(arrays, [](const auto& entry) { return all_finite(entry.second.values); });
}

// Periodic work, such as saving. It is due every `least_seconds`, or less often if it would otherwise take
// over 1% of the time.
class PeriodicTask {
 public:
  explicit PeriodicTask(double least_seconds) : least_seconds_(least_seconds) {}

  bool is_due() const {
    return since_.seconds() >= std::max(least_seconds_, std::min(100 * cost_, kMostSeconds));
  }
  void perform(const std::function<void()>& work) {
    const Stopwatch clock;
    work();
    cost_ = clock.seconds();
    since_ = {};
  }

 private:
  static constexpr double kMostSeconds = 600;  // one stall of a file server must not put it off for hours

  double least_seconds_, cost_ = 0;
  Stopwatch since_;
};

// Detects divergence, and keeps the last good weights to fall back on. Weights that are finite may be ruined
// already, so they count as good only once a later step has had an ordinary loss.
class DivergenceWatch {
 public:
  DivergenceWatch(const TrainingPlan& plan, int step, Arrays weights)
      : plan_(plan), unproven_(Kept{step, std::move(weights)}) {}

  // Of the weights as they were after `step` steps.
  void see_loss(int step, float loss) {
    constexpr float kRuinous = 100;  // the losses are log-losses, which start near 1
    if (!std::isfinite(loss)) fail(fmt::format("the loss is not finite ({})", std::abs(loss)), step + 1);
    if (!unproven_ || step < unproven_->step) return;
    if (loss < kRuinous) good_ = std::move(*unproven_);
    unproven_.reset();
  }
  void see_weights(int step, Arrays weights) {
    require_finite(step, weights);
    if (!unproven_) unproven_ = {step, std::move(weights)};
  }
  void require_finite(int step, const Arrays& arrays) {
    if (!are_finite(arrays)) fail("weights or their statistics are not finite", step);
  }

 private:
  struct Kept {
    int step = 0;
    Arrays weights;
  };

  [[noreturn]] void fail(const std::string& fact, int step) {
    Diverged failure("{}: {} at step {}", plan_.name, fact, plan_.earlier_steps + step);
    failure.last_good_weights = std::move(good_.weights);
    failure.last_good_step = plan_.earlier_steps + good_.step;
    throw Diverged(std::move(failure));
  }

  const TrainingPlan& plan_;
  Kept good_;
  std::optional<Kept> unproven_;
};

// Every rank of a process group runs this loop, but only rank 0 logs, validates, saves and watches for
// divergence.
class Loop {
 public:
  Loop(TrainingStep& step, const TrainingPlan& plan, const TrainingHooks& hooks, LoopState state)
      : step_(step),
        group_(step.group()),
        plan_(plan),
        hooks_(hooks),
        state_(std::move(state)),
        first_step_(state_.step),
        read_step_(state_.step),
        watch_(plan, state_.step, step.store().save()) {}

  TrainingOutcome run() {
    revise();
    if (plan_.patience && !state_.best_loss) keep_as_best(check().value());
    for (;; ++state_.step) {
      if (entry_is_due()) make_entry();
      if (state_.step == steps_ || (plan_.patience && state_.checks_waited >= plan_.patience->checks)) break;
      stop_if_asked();
      if (group_.leads() && save_is_due()) save();
      step_.run();
    }

    if (plan_.patience) step_.store().load(state_.best_weights);
    if (group_.leads()) watch_.require_finite(state_.step, step_.store().save());
    if (const int skipped = step_.adam().read_state().loss_scale.skipped_steps; skipped > 0)
      inform("{}: {} steps were skipped because their fp16 gradients overflowed", plan_.name, skipped);
    return {state_.step, plan_.patience ? state_.best_step : state_.step};
  }

 private:
  bool check_is_due() const {
    return plan_.check_every > 0 && (state_.step % plan_.check_every == 0 || state_.step == steps_);
  }

  // Reading the losses makes the host wait for the device, so it is done seldom.
  bool entry_is_due() const {
    const int unlogged = state_.step - state_.logged_step;
    return unlogged > 0 &&
           (unlogged >= std::clamp(plan_.steps / 100, 1, 50) || check_is_due() || state_.step == steps_);
  }

  bool save_is_due() const {
    const int every = plan_.saving.every_steps;
    return state_.step > first_step_ &&
           (every > 0 ? (plan_.earlier_steps + state_.step) % every == 0 : saving_.is_due());
  }

  // Returns the latest step's rate.
  float read_losses() {
    const op::StepState device_state = step_.adam().read_state();
    for (; read_step_ < state_.step; ++read_step_) {
      const float loss = device_state.losses[read_step_ % op::StepState::kHistory];
      if (group_.leads()) watch_.see_loss(read_step_, loss);
      state_.unlogged_loss += loss;
    }
    return device_state.rate;
  }

  void make_entry() {
    const float rate = read_losses();
    LogEntry entry{state_.step, state_.unlogged_loss / (state_.step - state_.logged_step), rate};
    if (check_is_due()) entry.validation_loss = check();
    if (check_is_due() && plan_.patience) {
      ++state_.checks_waited;
      // NaN is never the best.
      if (entry.validation_loss.value() < *state_.best_loss - plan_.patience->tolerance)
        keep_as_best(*entry.validation_loss);
    }
    state_.logged_step = state_.step;
    state_.unlogged_loss = 0;
    revise();
    if (!group_.leads()) return;

    if (watching_.is_due()) watching_.perform([&] { watch_.see_weights(state_.step, step_.store().save()); });
    if (hooks_.log) hooks_.log(entry);
    progress_.update(state_.step, steps_, fmt::format("loss {:.4f}", entry.loss));
  }

  void revise() {
    if (!hooks_.revise) return;
    const int steps = group_.from_leader(group_.leads() ? hooks_.revise(state_.step) : 0);
    if (std::exchange(steps_, steps) != steps) step_.adam().set_schedule(schedule_of(plan_, steps));
  }

  std::optional<double> check() {
    std::optional<double> loss;
    try {
      if (group_.leads()) loss = hooks_.check(state_.step);
    } catch (const Interrupted&) {
      // The signal is still waiting.
    }
    stop_if_asked();
    return group_.from_leader(loss);
  }

  void keep_as_best(double loss) {
    state_.best_loss = loss;
    state_.best_step = state_.step;
    state_.checks_waited = 0;
    state_.best_weights = step_.store().save();
  }

  void stop_if_asked() {
    const int signal = group_.largest(waiting_signal());
    if (signal == 0) return;
    if (group_.leads()) save();
    inform("{}: interrupted after step {}. The same command goes on from there", plan_.name,
           plan_.earlier_steps + state_.step);
    group_.wait_for_all();  // the launcher ends all ranks as soon as one is gone
    throw Interrupted(signal);
  }

  void save() {
    if (!hooks_.save) return;
    saving_.perform([&] {
      read_losses();
      Snapshot snapshot{state_, step_.store().save(), step_.adam().save()};
      for (const Arrays* arrays : {&snapshot.weights, &snapshot.loop.best_weights,
                                   &snapshot.adam.first_moments, &snapshot.adam.second_moments})
        watch_.require_finite(state_.step, *arrays);
      hooks_.save(std::move(snapshot));
    });
  }

  TrainingStep& step_;
  ProcessGroup& group_;
  const TrainingPlan& plan_;
  const TrainingHooks& hooks_;
  LoopState state_;
  int steps_ = plan_.steps;
  const int first_step_;
  int read_step_;  // the losses before it are in the state
  DivergenceWatch watch_;
  PeriodicTask watching_{0}, saving_{plan_.saving.seconds};
  Progress progress_{plan_.name, "steps", first_step_};
};

}  // namespace

TrainingOutcome train(TrainingStep& step, const TrainingPlan& plan, const TrainingHooks& hooks,
                      std::optional<Snapshot> resumed) {
  const InterruptionDeferral deferral;
  LoopState state;
  if (resumed) {
    step.store().load(resumed->weights);
    step.adam().load(resumed->adam);
    state = std::move(resumed->loop);
    resumed.reset();
  }
  step.adam().set_schedule(schedule_of(plan, plan.steps));
  return Loop(step, plan, hooks, std::move(state)).run();
}

}  // namespace gyrus
