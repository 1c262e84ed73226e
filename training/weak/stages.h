#pragma once

#include "training/trainer.h"
#include "training/weak/supervision.h"

// The stages of Pavlov et al. 2019, and ours. Each goes on from the weights that the trainer holds.
namespace gyrus {

struct StageSettings {
  float classifier_rate = 5e-5F;
  float weak_rate = 5e-6F;
  float reversed_rate = 5e-6F;  // of the fully supervised stage when it comes last
  int top_k = 4;
};

class Stages {
 public:
  Stages(Trainer& trainer, const SupervisedSide& side, const StageSettings& settings,
         TrainingRun& training_run)
      : trainer_(trainer), side_(side), settings_(settings), training_run_(training_run) {}

  // `steps` is a limit in these three, whose stopping rules may end them sooner.
  // `last_stage` may hold ImageNet's weights for the part of the classifier that the trainer lacks.
  void classify_slices(int steps, Arrays last_stage);
  void learn_contours(int steps, float rate, bool all_clear_slices);
  void learn_top_k(int steps);

  void self_train(int steps);
  // The control for self-training: the same schedule on the contours alone.
  void repeat_contours(int steps);

 private:
  struct StagePair {
    Stage training, validation;
  };
  StagePair stage_pair(const std::function<PoolPair(std::span<const Example>)>& pools,
                       const BatchLoss& loss) const;
  StagePair contour_stages(bool all_clear_slices) const;
  // At a constant rate, with a check after each pass, ending on the best weights.
  TrainingOutcome converge(ParameterStore& store, const StagePair& stage_pair, const std::string& name,
                           int steps, float rate, Patience patience);

  Trainer& trainer_;
  const SupervisedSide& side_;
  const StageSettings& settings_;
  TrainingRun& training_run_;
};

}  // namespace gyrus
