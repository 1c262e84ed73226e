#pragma once

#include "training/trainer.h"

// Our weak objective, for any of the networks: the model draws the contours that nobody drew, the slice
// labels correct them, and it learns from those together with the real ones.
namespace gyrus {

inline constexpr int kSelfTrainingRounds = 3;

// Rounds are numbered from 1, and their steps add up to `steps`.
constexpr int steps_of_round(int steps, int round) { return (steps + round - 1) / kSelfTrainingRounds; }

// Whether some slice is known to hold tumour but has no contour.
bool has_weak_labels(std::span<const Example> examples);

// What its labelling costs, as a number of whole scans segmented.
double self_training_scans(std::span<const Example> examples, const Network& network);

// From a model that has learnt from contours. Each round labels the slices anew.
void self_train(Trainer& trainer, std::span<const Example> examples, int steps, TrainingRun& training_run);

// Refuses examples that a model cannot learn from. One that is `pretrained` can do without contours.
void require_something_to_learn(std::span<const Example> examples, const ModelSpec& spec, bool pretrained);

// First from any contours alone, then by self-training.
void learn_from_slice_labels(Trainer& trainer, std::span<const Example> examples, int steps,
                             TrainingRun& training_run);

}  // namespace gyrus
