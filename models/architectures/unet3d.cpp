// A 3D U-Net that sets itself up from the data, after nnU-Net (Isensee et al. 2021).
#include <algorithm>

#include "models/architecture.h"

namespace gyrus {
namespace {

constexpr int kLeastSide = 4;  // of the coarsest level
constexpr int kMostLevels = 6;

// Each level halves the axes that are still long enough. An axis of thick slices waits, with a kernel of 1,
// until the others' voxels have grown to half of its own.
std::vector<UNetLevel> plan_levels(Index3 size, Spacing spacing, bool on_gpu) {
  const int first_width = on_gpu ? 32 : 16, most_width = on_gpu ? 320 : 128;
  std::vector<UNetLevel> levels;
  Index3 stride{1, 1, 1};
  for (int level = 0; level < kMostLevels; ++level) {
    const auto is_fine = [&](int a) { return spacing[a] < 2 * std::ranges::min(spacing); };
    const auto taps = [&](int a) { return is_fine(a) ? 3 : 1; };
    levels.push_back({.width = std::min(first_width << level, most_width),
                      .stride = {stride[2], stride[1], stride[0]},
                      .kernel = {taps(2), taps(1), taps(0)}});
    for (int a = 0; a < 3; ++a) stride[a] = is_fine(a) && size[a] >= 2 * kLeastSide ? 2 : 1;
    if (stride == Index3{1, 1, 1}) break;
    for (int a = 0; a < 3; ++a) {
      size[a] /= stride[a];
      spacing[a] *= static_cast<float>(stride[a]);
    }
  }
  return levels;
}

NetworkPlan plan(const DataSummary& data) {
  // A first guess at the patch gives the levels. Their strides then say what its sides must be multiples of.
  const CropSize guess = plan_patch(data, {1, 1, 1});
  NetworkPlan planned{.levels =
                          plan_levels({guess.width, guess.height, guess.depth}, data.spacing, data.on_gpu)};
  Index3 multiples{1, 1, 1};
  for (const UNetLevel& level : planned.levels)
    multiples = {multiples[0] * level.stride.w, multiples[1] * level.stride.h, multiples[2] * level.stride.d};
  planned.patch = plan_patch(data, multiples);
  return planned;
}

Forward build(ParameterList& parameters, const NetworkShape& shape) {
  if (shape.plan.levels.empty()) throw InputError("its U-Net has no levels");
  const UNet3d net(parameters, {shape.inputs, shape.outputs, shape.plan.levels});
  return [net](Tensor patches) { return NetworkOutput{net(patches)}; };
}

const bool registered = register_architecture({
    .name = "unet3d",
    .build = build,
    .input = InputForm::kPatches,
    .size_multiple = 8,  // of the benchmark's four levels; a trained model's are in its plan
    .plan = plan,
    .defaults = {.cpu_batch = 2, .gpu_batch = 2, .rate = 4e-3F},
    .benchmark = {.size = {.height = 48, .width = 32, .depth = 32},
                  .inputs = 1,
                  .is_exclusive = true,
                  .cpu_batch = 2,
                  .gpu_batch = 2},
});

}  // namespace
}  // namespace gyrus
