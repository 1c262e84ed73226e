#include "training/trainer.h"

#include <algorithm>
#include <climits>

namespace gyrus {
namespace {

// The bit that a logit learns, or 0 if the scheme does not label it.
std::uint8_t target_bit(LabelBit output, const ModelSpec& spec) {
  const bool is_labelled = output == kBrain || (output == kNecrosis && spec.scheme.labels_necrosis()) ||
                           std::ranges::count(spec.regions, output, label_bit) > 0;
  return is_labelled ? output : 0;
}

}  // namespace

Stage::Stage(Device& device, const Network& network, const Recipe& recipe, std::span<const Example> examples,
             PoolPair pools, BatchLoss loss, Use use, Placement placement)
    : resident_(device, examples, placement),
      // Normalisation would cancel a grade that is the same all through a batch.
      sampler_(device,
               share_batch(std::move(pools), recipe.own_batch(), examples, network.spec().takes_grade),
               use == Use::kTraining ? recipe.augmentation : op::Augmentation(), recipe.seed),
      part_(use == Use::kTraining ? recipe.part : op::BatchPart()),
      framing_(recipe.framing),
      image_form_(network.image_form()),
      loss_(std::move(loss)) {}

Objective Stage::objective() const {
  return [this](Graph& graph, Tensor step_state) {
    Batch batch{sampler_.draw(step_state, part_), resident_.tensors(graph)};
    batch.images =
        crop_images(batch.drawn.crops, batch.volumes, framing_.height, framing_.width, image_form_);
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
    op::CropTargets form{.cell = network_.cell(), .brain_only = network_.is_dense()};
    std::ranges::transform(network_.outputs(), form.bits,
                           [&](LabelBit bit) { return target_bit(bit, network_.spec()); });
    const Tensor targets =
        crop_targets(batch.drawn.crops, batch.volumes, recipe_.framing.height, recipe_.framing.width,
                     static_cast<int>(network_.outputs().size()), form);
    const DenseNetOutput output = network_(batch.images);
    if (recipe_.objective == PixelObjective::kUncertainty)
      return uncertainty_loss(output.logits, output.flip_logits, targets);
    return gyrus::pixel_loss(output.logits, targets,
                             {.dice_weight = recipe_.objective == PixelObjective::kDice ? 1.0F : 0.0F});
  };
}

Stage Trainer::pixel_stage(std::span<const Example> examples, int round, Placement placement) const {
  Recipe recipe = recipe_;
  recipe.seed += static_cast<std::uint64_t>(round) << 32;
  PoolPair pools = network_.is_dense()
                       ? random_crops(examples, recipe.seed, recipe.is_format_1 ? INT_MAX : kMostCrops)
                       : drawn_slices(examples, recipe.framing);
  return {*compute_.device,      network_, recipe, examples, std::move(pools), pixel_loss(),
          Stage::Use::kTraining, placement};
}

void Trainer::anneal(const Stage& stage, const std::string& name, int steps, TrainingRun& training_run,
                     int milestones, const Milestone& reach) {
  const auto check = [&](int done) -> std::optional<double> {
    reach(static_cast<double>(done) / steps);
    return std::nullopt;
  };
  training_run.train(store_, stage.objective(),
                     {.name = name,
                      .steps = steps,
                      .rate = recipe_.rate,
                      .check_every = milestones > 0 ? divide_up(steps, milestones) : 0},
                     check);
}

}  // namespace gyrus
