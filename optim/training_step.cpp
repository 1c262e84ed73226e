#include "optim/training_step.h"

#include "optim/exchange.h"

namespace gyrus {

TrainingStep::TrainingStep(ParameterStore& store, const Objective& objective, Fusion fusion,
                           ProcessGroup& group)
    : store_(store),
      group_(group),
      adam_(store),
      graph_(Mode::kTraining, store.precision(), &store),
      program_(record(objective), store.device(), fusion) {}

Graph& TrainingStep::record(const Objective& objective) {
  adam_.minimise(objective(graph_, adam_.state(graph_)));
  return graph_;
}

void TrainingStep::run() {
  if (group_.averager && !run_distributed_) {
    std::vector<Launch> launches;
    for (std::size_t i = 0; i < program_.steps().size(); ++i) launches.push_back(program_.launch(i));
    run_distributed_ =
        store_.device().sequence(with_exchanges(std::move(launches), store_, adam_, *group_.averager));
  }
  run_distributed_ ? run_distributed_() : program_.run();
  store_.mark_changed();
}

}  // namespace gyrus
