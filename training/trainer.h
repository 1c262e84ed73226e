#pragma once

#include <functional>
#include <span>

#include "eval/prediction/segmenter.h"
#include "nn/compute.h"
#include "training/run/training_run.h"
#include "training/setup/recipe.h"

namespace gyrus {

// A batch inside a graph.
struct Batch {
  DrawnCrops drawn;
  VolumeTensors volumes;
  Tensor images;
};

using BatchLoss = std::function<Loss(const Batch&)>;

// What one stage of training learns from: examples on the device, where to cut them, and a loss.
class Stage {
 public:
  enum class Use : std::uint8_t { kTraining, kValidation };

  Stage(Device& device, const Network& network, const Recipe& recipe, std::span<const Example> examples,
        PoolPair pools, BatchLoss loss, Use use = Use::kTraining,
        Placement placement = Placement::kWhereTheyFit);

  // Valid as long as this stage.
  Objective objective() const;
  int steps_per_pass() const { return divide_up(sampler_.steps_per_pass(), part_.count); }

 private:
  ResidentScans resident_;
  Sampler sampler_;
  op::BatchPart part_;
  Framing framing_;
  op::CropImages image_form_;
  BatchLoss loss_;
};

// Called with the share of a phase that is done. It may return a validation loss, for the log.
using Milestone = std::function<std::optional<double>(double progress)>;

// How a stage's samples differ from the recipe's.
struct Sampling {
  int round = 0;  // varies the samples between stages
  Placement placement = Placement::kWhereTheyFit;
  std::optional<op::Augmentation> augmentation{};
  // The same scans with fewer labels. Half of the background samples are centred on what is left.
  std::span<const Example> focus{};
};

// A model while it learns: its network, its weights on the device, and its recipe.
class Trainer {
 public:
  Trainer(const Model& start, const Compute& compute, const Recipe& recipe);

  const Network& network() const { return network_; }
  const Recipe& recipe() const { return recipe_; }
  const Compute& compute() const { return compute_; }
  ParameterStore& store() { return store_; }
  Segmenter& segmenter() { return segmenter_; }

  // The recipe's loss against the known voxels of the examples.
  BatchLoss pixel_loss() const;
  Stage pixel_stage(std::span<const Example> examples, const Sampling& sampling = {}) const;

  // The same loss on samples that are not augmented.
  Stage validation_stage(std::span<const Example> examples) const;

  // Trains for `steps`, with a rate that warms up and then decays along a cosine. Calls `reach` at that many
  // even intervals, the end included.
  void anneal(const Stage& stage, const std::string& name, int steps, TrainingRun& training_run,
              int milestones = 0, const Milestone& reach = {});

 private:
  PoolPair pixel_pools(std::span<const Example> examples, std::uint64_t seed) const;

  const Compute& compute_;
  Recipe recipe_;
  Network network_;
  ParameterStore store_;
  Segmenter segmenter_;
};

}  // namespace gyrus
