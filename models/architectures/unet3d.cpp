// A 3D U-Net that sets itself up from the data, after nnU-Net (Isensee et al. 2021).
#include <algorithm>
#include <cmath>

#include "models/architecture.h"

namespace gyrus {
namespace {

constexpr int kLeastSide = 4;  // of the coarsest level
constexpr int kMostLevels = 6;

// Each level halves the axes that are still long enough. An axis whose voxels are at least twice as long as
// the finest of those is neither halved nor convolved (its kernel is 1) until the others catch up.
std::vector<UNetLevel> plan_levels(Index3 size, Spacing spacing, bool on_gpu) {
  const int first_width = on_gpu ? 32 : 16, most_width = on_gpu ? 320 : 128;
  std::vector<UNetLevel> levels;
  Index3 stride{1, 1, 1};
  for (int level = 0; level < kMostLevels; ++level) {
    const auto can_halve = [&](int a) { return size[a] >= 2 * kLeastSide; };
    float finest = INFINITY;
    for (int a = 0; a < 3; ++a) finest = can_halve(a) ? std::min(finest, spacing[a]) : finest;
    const auto is_fine = [&](int a) { return spacing[a] < 2 * finest; };
    const auto taps = [&](int a) { return is_fine(a) && size[a] > 1 ? 3 : 1; };
    levels.push_back({.width = std::min(first_width << level, most_width),
                      .stride = {stride[2], stride[1], stride[0]},
                      .kernel = {taps(2), taps(1), taps(0)}});
    for (int a = 0; a < 3; ++a) stride[a] = is_fine(a) && can_halve(a) ? 2 : 1;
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
    .defaults = {.cpu_batch = 2, .gpu_batch = 2, .rate = 7e-3F},
    .benchmark = {.size = {.height = 48, .width = 32, .depth = 32},
                  .inputs = 1,
                  .is_exclusive = true,
                  .cpu_batch = 2,
                  .gpu_batch = 2},
});

}  // namespace
}  // namespace gyrus
