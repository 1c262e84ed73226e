#include "training/run/training_run.h"

#include "base/interruption.h"
#include "base/log.h"
#include "training/experiment.h"

namespace gyrus {
namespace {

namespace fs = std::filesystem;

constexpr double kRefreshSeconds = 10;

// Such as ImageNet's last stage, or the optimiser's arrays in a checkpoint that is being fine-tuned.
Model without_spare_arrays(Model model) {
  const Network network(model.spec);
  Arrays needed;
  for (const Parameter& parameter : network.parameters().all())
    needed.insert(model.arrays.extract(parameter.name));
  return {std::move(model.spec), std::move(needed)};
}

// The arena is not allocated yet. A run that moves to a smaller device keeps its batch, so it may not fit.
void require_room(TrainingStep& step, int batch) {
  const std::size_t needed = step.program().arena_bytes(), free = step.store().device().free_bytes();
  if (needed <= free) return;
  throw InputError(
      "this run's batch of {} needs {} MB, and {} MB are free. Give it more memory or more processes, or "
      "start another run with a smaller --batch",
      batch, needed >> 20, free >> 20);
}

}  // namespace

TrainingRun::TrainingRun(const Experiment& experiment, Model start, Place place, Refresh refresh,
                         std::optional<TimeBudget> budget)
    : experiment_(experiment),
      start_(without_spare_arrays(std::move(start))),
      place_(std::move(place)),
      refresh_(std::move(refresh)) {
  const RunFolder& run = experiment.folder;
  state_ = {run.id(), run.name_of(place_.checkpoint), run.name_of(place_.folder)};
  if (experiment.group.leads()) {
    remove_partial_files(place_.checkpoint);
    for (const char* name : kResultFiles) remove_partial_files(place_.folder / name);
  }
  if (std::optional<Checkpoint> saved = read_checkpoint(); saved && saved->folder == state_.folder) {
    state_ = std::move(*saved);
    is_resumed_ = true;
    earlier_seconds_ = state_.training_log.seconds();
    inform("{}: resuming from step {}", place_.checkpoint.string(), place_.earlier_steps + state_.steps());
  }
  std::vector<Revision> recorded = run.revisions(state_.folder);
  if (is_resumed_ || !recorded.empty()) budget.reset();
  pacer_.emplace(std::move(recorded), budget,
                 [&run, folder = state_.folder](const std::vector<Revision>& all) {
                   run.record_revisions(folder, all);
                 });
}

std::optional<Checkpoint> TrainingRun::read_checkpoint() const {
  ProcessGroup& group = experiment_.group;
  const Path& path = place_.checkpoint;
  if (!group.from_leader(group.leads() && fs::exists(path))) return std::nullopt;
  try {
    ModelFile file = group.leads() ? read_model_file(path) : ModelFile();
    Checkpoint saved = to_checkpoint(
        path, {group.from_leader(std::move(file.description)), group.from_leader(std::move(file.arrays))});
    if (saved.run != state_.run) throw InputError("{}: is the checkpoint of another run", path.string());
    if (saved.file != state_.file)
      throw InputError("{}: belongs at {} in this run", path.string(), saved.file);
    return saved;
  } catch (const InputError& error) {
    throw InputError("{}. Or remove it, and this model starts again from its first step", error.what());
  }
}

std::optional<TrainingOutcome> TrainingRun::skip_phase(ParameterStore& store) {
  if (next_phase_ == state_.finished_phases.size()) return std::nullopt;
  store.load(state_.settled_weights);
  return state_.finished_phases[next_phase_++];
}

TrainingOutcome TrainingRun::train(ParameterStore& store, const Objective& objective, TrainingPlan plan,
                                   const std::function<std::optional<double>(int)>& check) {
  if (const auto outcome = skip_phase(store)) return *outcome;
  ProcessGroup& group = experiment_.group;
  // Random weights may differ in their last bits between machines.
  if (group.size > 1) store.load(group.from_leader(store.save()));
  TrainingStep step(store, objective, experiment_.compute.fusion, group);
  require_room(step, experiment_.recipe.batch);

  std::optional<Snapshot> resumed = std::exchange(state_.open_phase, std::nullopt);
  plan.earlier_steps = place_.earlier_steps + state_.steps();
  plan.saving.every_steps = experiment_.options.checkpoint_every;
  pacer_->begin_phase(static_cast<int>(next_phase_), plan.steps, clock_.seconds());
  const TrainingHooks hooks{check, [&](const LogEntry& entry) { log(plan.name, entry); },
                            [&](Snapshot snapshot) { save(std::move(snapshot)); },
                            [&](int done) { return pacer_->steps_after(done, clock_.seconds()); }};
  const InterruptionDeferral until_saved;
  try {
    state_.finished_phases.push_back(gyrus::train(step, plan, hooks, std::move(resumed)));
  } catch (Diverged& failure) {
    keep_last_good(failure);
  }
  state_.settled_weights = store.save();
  if (group.leads()) save(std::nullopt);
  group.wait_for_all();
  return state_.finished_phases[next_phase_++];
}

void TrainingRun::finish(const ParameterStore& store, const ModelSpec& spec) const {
  write_log();
  write_model(place_.folder / kModelFile, {spec, store.save()});
}

void TrainingRun::log(const std::string& phase, LogEntry entry) {
  entry.step += state_.steps();
  state_.training_log.rows.push_back({phase, entry, earlier_seconds_ + clock_.seconds()});
  if (since_refresh_ && since_refresh_->seconds() < kRefreshSeconds) return;
  write_log();
  refresh_(state_.training_log);
  since_refresh_.emplace();
}

void TrainingRun::save(std::optional<Snapshot> open_phase) const {
  Checkpoint checkpoint = state_;
  checkpoint.open_phase = std::move(open_phase);
  write_model_file(place_.checkpoint, to_file(std::move(checkpoint), start_, place_.earlier_steps));
  write_log();
}

void TrainingRun::write_log() const { write_file(place_.folder / kLogFile, state_.training_log.csv()); }

void TrainingRun::keep_last_good(Diverged& failure) const {
  const Path path = place_.folder / kLastGoodFile;
  const auto keep = [&](Arrays weights, int step) {
    weights.insert(start_.arrays.begin(), start_.arrays.end());
    write_model_file(path, {describe_as_json(start_.spec), std::move(weights), step});
  };
  if (!failure.last_good_weights.empty()) {
    keep(std::move(failure.last_good_weights), failure.last_good_step);
  } else if (!fs::exists(path)) {
    keep(state_.settled_weights, place_.earlier_steps + state_.steps());  // it resumed from ruined weights
  }
  write_log();
  throw Error("{}. The last good model is {}. Train again, in another folder, at a lower rate",
              failure.what(), path.string());
}

}  // namespace gyrus
