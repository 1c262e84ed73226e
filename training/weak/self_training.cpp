#include "training/weak/self_training.h"

#include <algorithm>

#include "base/progress.h"
#include "training/weak/model_labels.h"

namespace gyrus {
namespace {

bool has_slice(const Example& example, SliceLabel label) {
  return std::ranges::count(example.slices, label) > 0;
}

bool any_has_slice(std::span<const Example> examples, SliceLabel label) {
  return std::ranges::any_of(examples, [=](const Example& example) { return has_slice(example, label); });
}

// The whole tumour's logits on the slices that hold tumour.
std::vector<float> tumour_logits(Trainer& trainer, const Example& example) {
  SegmentOptions options;
  for (const SliceLabel label : example.slices) options.only_slices.push_back(label == SliceLabel::kTumour);
  const Logits logits = trainer.segmenter()(*example.scan, example.grade, options);
  const std::size_t regions = trainer.network().spec().regions.size();
  std::vector<float> outermost(example.labels.size());
  for (std::size_t i = 0; i < outermost.size(); ++i) outermost[i] = logits.values[i * regions];
  return outermost;
}

}  // namespace

bool has_weak_labels(std::span<const Example> examples) {
  return any_has_slice(examples, SliceLabel::kTumour);
}

double self_training_scans(std::span<const Example> examples, const Network& network) {
  double scans = 0;
  for (const Example& example : examples) {
    const auto planes = planes_of(*example.scan, network.is_dense()).size();
    scans += static_cast<double>(std::ranges::count(example.slices, SliceLabel::kTumour)) /
             static_cast<double>(example.slices.size() * planes);
  }
  return scans * kSelfTrainingRounds;
}

void self_train(Trainer& trainer, std::span<const Example> examples, int steps, TrainingRun& training_run) {
  for (int round = 1; round <= kSelfTrainingRounds; ++round) {
    if (training_run.skip_phase(trainer.store())) continue;
    std::vector<Example> labelled(examples.begin(), examples.end());
    Progress progress("labelling", "cases");
    for (std::size_t i = 0; i < labelled.size(); ++i) {
      if (has_slice(labelled[i], SliceLabel::kTumour))
        add_model_labels(labelled[i], tumour_logits(trainer, labelled[i]));
      progress.update(static_cast<int>(i) + 1, std::ssize(labelled));
    }
    trainer.anneal(trainer.pixel_stage(labelled, round), fmt::format("self-training {}", round),
                   steps_of_round(steps, round), training_run);
  }
}

void require_something_to_learn(std::span<const Example> examples, const ModelSpec& spec, bool pretrained) {
  if (!any_has_slice(examples, SliceLabel::kDrawn) && !pretrained) {
    throw InputError(
        "no training case has a contour of its tumour. Draw a few, or start from a trained model with "
        "--from");
  }
  if (has_weak_labels(examples) && !spec.scheme.labels(Region::kWhole)) {
    throw InputError("slice labels are of the whole tumour, which the labels {} lack", spec.scheme.text());
  }
}

void learn_from_slice_labels(Trainer& trainer, std::span<const Example> examples, int steps,
                             TrainingRun& training_run) {
  const bool has_contours = any_has_slice(examples, SliceLabel::kDrawn);
  const int contour_steps = has_contours ? divide_up(steps * 3, 10) : 0;
  if (has_contours) trainer.anneal(trainer.pixel_stage(examples), "contours", contour_steps, training_run);
  self_train(trainer, examples, steps - contour_steps, training_run);
}

}  // namespace gyrus
