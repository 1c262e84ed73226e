#include "training/weak/stages.h"

#include "base/random.h"
#include "diagnostics/trials.h"
#include "training/weak/self_training.h"

namespace gyrus {
namespace {

constexpr Patience kClassifierPatience{3};
constexpr Patience kContourPatience{15}, kSettlingPatience{5};
constexpr Patience kTopKPatience{2, 0.01};
constexpr int kMilPool = 10;

}  // namespace

void Stages::classify_slices(int steps, Arrays last_stage) {
  ParameterList parameters;
  const ResNetClassifier classifier(parameters, resnet_config(trainer_.network()), 1);
  ParameterStore store(parameters, trainer_.store().device(), trainer_.store().precision());
  Arrays arrays = trainer_.store().save();
  arrays.merge(last_stage);
  arrays.merge(parameters.initial_values(trainer_.recipe().seed));
  store.load(arrays);

  const auto pools = [&](std::span<const Example> examples) {
    return labelled_slices(examples, trainer_.recipe().framing, 1);
  };
  const BatchLoss loss = [&](const Batch& batch) {
    return pixel_loss(classifier(batch.images), batch.drawn.slice_labels);
  };
  converge(store, stage_pair(pools, loss), "classifier", steps, settings_.classifier_rate,
           kClassifierPatience);

  Arrays trained = store.save();
  trained.merge(arrays);  // the multi-scale head, which the classifier lacks
  trainer_.store().load(trained);
}

void Stages::learn_contours(int steps, float rate, bool all_clear_slices) {
  const StagePair drawn = contour_stages(all_clear_slices);
  const int first = converge(trainer_.store(), drawn, "FS", steps - steps / 4, rate, kContourPatience).steps;
  converge(trainer_.store(), drawn, "FS at a tenth", steps - first, rate / 10, kSettlingPatience);
}

void Stages::learn_top_k(int steps) {
  const auto pools = [&](std::span<const Example> examples) {
    return labelled_slices(examples, trainer_.recipe().framing, settings_.top_k);
  };
  const BatchLoss loss = [&](const Batch& batch) {
    return mil_loss(trainer_.network()(batch.images).logits, batch.drawn.top_k, {.pool = kMilPool});
  };
  const StagePair labelled = stage_pair(pools, loss);
  const TrainingOutcome first =
      converge(trainer_.store(), labelled, "MIL", steps, settings_.weak_rate, kTopKPatience);
  if (first.kept_step > 0) return;
  converge(trainer_.store(), labelled, "MIL at a tenth", steps - first.steps, settings_.weak_rate / 10,
           kTopKPatience);
}

void Stages::self_train(int steps) { gyrus::self_train(trainer_, side_.training, steps, training_run_); }

void Stages::repeat_contours(int steps) {
  const StagePair drawn = contour_stages(false);
  for (int round = 1; round <= kSelfTrainingRounds; ++round) {
    trainer_.anneal(drawn.training, fmt::format("more FS {}", round), steps_of_round(steps, round),
                    training_run_);
  }
}

Stages::StagePair Stages::stage_pair(const std::function<PoolPair(std::span<const Example>)>& pools,
                                     const BatchLoss& loss) const {
  const auto stage = [&](std::span<const Example> examples, Stage::Use use) {
    return Stage(trainer_.store().device(), trainer_.network(), trainer_.recipe(), examples, pools(examples),
                 loss, use);
  };
  return {stage(side_.training, Stage::Use::kTraining), stage(side_.validation, Stage::Use::kValidation)};
}

Stages::StagePair Stages::contour_stages(bool all_clear_slices) const {
  const auto pools = [&](std::span<const Example> examples) {
    PoolPair slices = drawn_slices(examples, trainer_.recipe().framing);
    std::vector<op::Anchor>& clear = slices.other.anchors;
    Random(trainer_.recipe().seed).shuffle(clear);
    if (!all_clear_slices) clear.resize(std::min(clear.size(), slices.foreground.anchors.size()));
    return slices;
  };
  return stage_pair(pools, trainer_.pixel_loss());
}

TrainingOutcome Stages::converge(ParameterStore& store, const StagePair& stage_pair, const std::string& name,
                                 int steps, float rate, Patience patience) {
  if (steps <= 0) return {};
  ValidationLoss validate(store, stage_pair.validation.objective(), stage_pair.validation.steps_per_pass(),
                          trainer_.compute().fusion);
  return training_run_.train(store, stage_pair.training.objective(),
                             {name, steps, rate, false, stage_pair.training.steps_per_pass(), patience},
                             [&](int) { return validate(); });
}

}  // namespace gyrus
