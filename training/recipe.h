#pragma once

#include "models/network.h"
#include "training/options.h"

namespace gyrus {

enum class PixelObjective : std::uint8_t { kCrossEntropy, kDice, kUncertainty };

// How a network is trained, apart from for how long.
struct Recipe {
  int batch = 0;
  Framing framing;
  float rate = 0;
  PixelObjective objective = PixelObjective::kCrossEntropy;
  op::Augmentation augmentation;
  std::uint64_t seed = 0;
  op::BatchPart part{};  // of the batch, that this process has
  // A run of format 1 goes on as it began: with any number of crops.
  bool is_format_1 = false;

  int own_batch() const { return batch / part.count; }
};

// Crops span a fixed length of the head, whatever the voxel size. A CPU learns most from many small steps,
// while a GPU needs large ones to stay busy.
int default_crop(std::span<const Scan> scans, bool on_gpu);
int default_batch(Net net, bool on_gpu);

// `loss` is the option: bce, dice, uncertainty, or empty for the model's own.
PixelObjective choose_objective(const std::string& loss, const ModelSpec& spec);

Recipe make_recipe(const ExperimentOptions& options, const ModelSpec& spec, int batch, int crop);

// The steps that show a network as many pixels as the examples have brain voxels or, for whole slices, as
// many images as they have slices.
double steps_per_pass(const Recipe& recipe, std::span<const Example> examples);

}  // namespace gyrus
