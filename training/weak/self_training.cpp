#include "training/weak/self_training.h"

#include <algorithm>

#include "base/progress.h"
#include "training/weak/model_labels.h"
#include "training/weak/pasting.h"

namespace gyrus {
namespace {

bool has_slice(const Example& example, SliceLabel label) {
  return std::ranges::contains(example.slices, label);
}

bool any_has_slice(std::span<const Example> examples, SliceLabel label) {
  return std::ranges::any_of(examples, [=](const Example& example) { return has_slice(example, label); });
}

// A few contours show only a few kinds of tumour, so the model also sees them pasted into other brains, and
// augmented more strongly. A pasted tumour has no grade.
void learn_from_contours(Trainer& trainer, std::vector<Example> examples, int steps,
                         TrainingRun& training_run) {
  if (training_run.skip_phase(trainer.store())) return;
  const ModelSpec& spec = trainer.network().spec();
  op::Augmentation augmentation = trainer.recipe().augmentation;
  std::vector<Scan> copies;
  if (spec.task.preprocessing.is_of_brains() && !spec.takes_grade) {
    augmentation.gain = 0.4F;
    augmentation.shift = 0.3F;
    augmentation.zoom = 0.25F;
    copies = paste_tumours(examples, trainer.recipe().seed);
  }
  for (const Scan& copy : copies) examples.emplace_back(copy, Grade::kUnknown);
  trainer.anneal(trainer.pixel_stage(examples, {.augmentation = augmentation}), "contours", steps,
                 training_run);
}

}  // namespace

bool has_weak_labels(std::span<const Example> examples) {
  return any_has_slice(examples, SliceLabel::kTumour);
}

double self_training_scans(std::span<const Example> examples, const Network& network) {
  const InputForm input = network.architecture().input;
  double scans = 0;
  for (const Example& example : examples) {
    const auto planes = planes_of(*example.scan, input == InputForm::kSliceCrops).size();
    if (has_slice(example, SliceLabel::kTumour)) scans += 1 / static_cast<double>(planes);
  }
  return scans * kSelfTrainingRounds;
}

void self_train(Trainer& trainer, std::span<const Example> examples, int steps, TrainingRun& training_run) {
  const Task& task = trainer.network().spec().task;
  const OutlineRules rules = outline_rules(task, examples);
  for (int round = 1; round <= kSelfTrainingRounds; ++round) {
    if (training_run.skip_phase(trainer.store())) continue;
    std::vector<Example> labelled(examples.begin(), examples.end()), mistakes = labelled;
    Progress progress("labelling", "cases");
    for (std::size_t i = 0; i < labelled.size(); ++i) {
      if (Example& example = labelled[i]; has_slice(example, SliceLabel::kTumour)) {
        Logits logits = trainer.segmenter()(*example.scan, example.grade, {.all_planes = false});
        const ModelMarks marks = read_marks(task, std::move(logits.values));
        add_model_labels(example, marks, rules);
        mistakes[i] = false_marks(example, marks);
      }
      progress.update(static_cast<int>(i) + 1, std::ssize(labelled));
    }
    trainer.anneal(trainer.pixel_stage(labelled, {.round = round, .focus = mistakes}),
                   fmt::format("self-training {}", round), steps_of_round(steps, round), training_run);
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
  if (has_contours)
    learn_from_contours(trainer, {examples.begin(), examples.end()}, contour_steps, training_run);
  self_train(trainer, examples, steps - contour_steps, training_run);
}

}  // namespace gyrus
