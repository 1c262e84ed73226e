#include "training/trainer.h"

#include <algorithm>
#include <climits>

namespace gyrus {
namespace {

// Notes in each anchor which of the network's channels its scan lacks.
PoolPair with_absent_channels(PoolPair pools, const Network& network, std::span<const Example> examples) {
  const Preprocessing& preprocessing = network.spec().task.preprocessing;
  if (!preprocessing.takes_subsets) return pools;
  std::vector<std::uint32_t> absent(examples.size());
  for (std::size_t i = 0; i < examples.size(); ++i) {
    for (std::size_t c = 0; c < preprocessing.channels.size(); ++c)
      absent[i] |= examples[i].scan->hashes.contains(preprocessing.channels[c].name) ? 0 : 1U << c;
  }
  for (Pool* pool : {&pools.foreground, &pools.other}) {
    for (op::Anchor& anchor : pool->anchors) anchor.absent = absent[anchor.volume];
  }
  return pools;
}

// It changes no sample, but still marks the channels that a scan lacks.
op::Augmentation absent_channels_only(const op::Augmentation& usual) {
  return {.channels = usual.channels, .keeps_one_of = usual.keeps_one_of};
}

}  // namespace

Stage::Stage(Device& device, const Network& network, const Recipe& recipe, std::span<const Example> examples,
             PoolPair pools, BatchLoss loss, Use use, Placement placement)
    : resident_(device, examples, placement),
      // Normalisation would cancel a grade that is the same all through a batch.
      sampler_(device,
               share_batch(with_absent_channels(std::move(pools), network, examples), recipe.own_batch(),
                           examples, network.spec().takes_grade),
               use == Use::kTraining ? recipe.augmentation : absent_channels_only(recipe.augmentation),
               recipe.seed),
      part_(use == Use::kTraining ? recipe.part : op::BatchPart()),
      framing_(recipe.framing),
      image_form_(network.image_form()),
      loss_(std::move(loss)) {}

Objective Stage::objective() const {
  return [this](Graph& graph, Tensor step_state) {
    Batch batch{sampler_.draw(step_state, part_), resident_.tensors(graph)};
    batch.images = crop_images(batch.drawn.crops, batch.volumes, framing_, image_form_);
    return loss_(batch);
  };
}

Trainer::Trainer(const Model& start, const Compute& compute, const Recipe& recipe)
    : compute_(compute),
      recipe_(recipe),
      network_(start.spec),
      store_(network_.parameters(), *compute.device, compute.precision),
      segmenter_(network_, store_, compute.fusion) {
  store_.load(start.arrays);
}

BatchLoss Trainer::pixel_loss() const {
  return [this](const Batch& batch) {
    const Tensor targets = crop_targets(batch.drawn.crops, batch.volumes, recipe_.framing,
                                        static_cast<int>(network_.outputs().size()), network_.target_form());
    return segmentation_loss(network_(batch.images), targets, recipe_.objective,
                             network_.spec().task.is_exclusive());
  };
}

PoolPair Trainer::pixel_pools(std::span<const Example> examples, std::uint64_t seed) const {
  const InputForm input = network_.architecture().input;
  if (input == InputForm::kPatches) return random_patches(examples, recipe_.framing, seed);
  if (input == InputForm::kResizedSlices) return drawn_slices(examples, recipe_.framing);
  return random_crops(examples, seed, recipe_.is_format_1 ? INT_MAX : kMostCrops);
}

Stage Trainer::pixel_stage(std::span<const Example> examples, const Sampling& sampling) const {
  Recipe recipe = recipe_;
  recipe.seed += static_cast<std::uint64_t>(sampling.round) << 32;
  recipe.augmentation = sampling.augmentation.value_or(recipe.augmentation);
  PoolPair pools = pixel_pools(examples, recipe.seed);
  // A net that sees whole slices has no use for places within them.
  if (!sampling.focus.empty() && network_.architecture().input != InputForm::kResizedSlices)
    pools.other.anchors.append_range(pixel_pools(sampling.focus, recipe.seed).other.anchors);
  return {*compute_.device,      network_,          recipe, examples, std::move(pools), pixel_loss(),
          Stage::Use::kTraining, sampling.placement};
}

Stage Trainer::validation_stage(std::span<const Example> examples) const {
  return {
      *compute_.device,       network_, recipe_, examples, pixel_pools(examples, recipe_.seed), pixel_loss(),
      Stage::Use::kValidation};
}

void Trainer::anneal(const Stage& stage, const std::string& name, int steps, TrainingRun& training_run,
                     int milestones, const Milestone& reach) {
  const auto check = [&](int done) { return reach(static_cast<double>(done) / steps); };
  training_run.train(store_, stage.objective(),
                     {.name = name,
                      .steps = steps,
                      .rate = recipe_.rate,
                      .check_every = milestones > 0 ? divide_up(steps, milestones) : 0},
                     check);
}

}  // namespace gyrus
