#pragma once

#include "models/network.h"
#include "training/options.h"

namespace gyrus {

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

// Crops span a fixed length of the body, whatever the voxel size. A CPU learns most from many small steps,
// while a GPU needs large ones to stay busy.
int default_crop(std::span<const Scan> scans, const Architecture& architecture, bool on_gpu);

// The one that is `wanted`, or else the model's own.
PixelObjective choose_objective(std::optional<PixelObjective> wanted, const ModelSpec& spec);

Recipe make_recipe(const ExperimentOptions& options, const ModelSpec& spec, int batch, int crop);

// The steps that show a network as many pixels as the examples have voxels inside or, for whole slices, as
// many images as they have slices.
double steps_per_pass(const Recipe& recipe, std::span<const Example> examples);

}  // namespace gyrus
