#include "training/weak/self_training.h"

#include <algorithm>

#include "base/progress.h"
#include "training/weak/model_labels.h"

namespace gyrus {
namespace {

bool has_slice(const Example& example, SliceLabel label) {
  return std::ranges::contains(example.slices, label);
}

bool any_has_slice(std::span<const Example> examples, SliceLabel label) {
  return std::ranges::any_of(examples, [=](const Example& example) { return has_slice(example, label); });
}

// Lets the model outline the slices that hold foreground but have no contour.
void label_with_model(Trainer& trainer, Example& example) {
  SegmentOptions options;
  for (const SliceLabel label : example.slices) options.only_slices.push_back(label == SliceLabel::kTumour);
  const Logits logits = trainer.segmenter()(*example.scan, example.grade, options);
  const Task& task = trainer.network().spec().task;
  // A target that holds the whole foreground speaks for it. Without one, the likeliest target does.
  const auto outermost =
      std::ranges::find_if(task.targets, [](const Region& it) { return it.has(kAnyForeground); });
  const bool has_outermost = outermost != task.targets.end();
  std::vector<float> foreground_logits(example.labels.size());
  std::vector<std::uint8_t> classes(has_outermost ? 0 : example.labels.size());
  for (std::size_t i = 0; i < foreground_logits.size(); ++i) {
    const auto own = std::span(logits.values).subspan(i * task.targets.size(), task.targets.size());
    const auto target =
        has_outermost ? outermost - task.targets.begin() : std::ranges::max_element(own) - own.begin();
    foreground_logits[i] = own[target];
    if (!has_outermost) classes[i] = task.targets[target].classes()[0];
  }
  add_model_labels(example, foreground_logits, classes);
}

}  // namespace

bool has_weak_labels(std::span<const Example> examples) {
  return any_has_slice(examples, SliceLabel::kTumour);
}

double self_training_scans(std::span<const Example> examples, const Network& network) {
  const InputForm input = network.architecture().input;
  double scans = 0;
  for (const Example& example : examples) {
    if (input == InputForm::kPatches) {
      scans += has_slice(example, SliceLabel::kTumour) ? 1 : 0;
      continue;
    }
    const auto planes = planes_of(*example.scan, input == InputForm::kSliceCrops).size();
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
      if (has_slice(labelled[i], SliceLabel::kTumour)) label_with_model(trainer, labelled[i]);
      progress.update(static_cast<int>(i) + 1, std::ssize(labelled));
    }
    trainer.anneal(trainer.pixel_stage(labelled, round), fmt::format("self-training {}", round),
                   steps_of_round(steps, round), training_run);
  }
}

void require_something_to_learn(std::span<const Example> examples, const ModelSpec& spec, bool pretrained) {
  if (!any_has_slice(examples, SliceLabel::kDrawn) && !pretrained) {
    throw InputError(
        "no training case has a contour. Draw a few, or start from a trained model with "
        "--from");
  }
  if (has_weak_labels(examples) && spec.task.scheme.is_tumour &&
      !spec.task.scheme.has_region(whole_tumour().name())) {
    throw InputError("slice labels are of the whole tumour, which the labels {} lack",
                     spec.task.scheme.text());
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
