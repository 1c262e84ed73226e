#include "training/setup/recipe.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/preparation/scan_statistics.h"

namespace gyrus {
namespace {

constexpr float kDegree = 3.14159265F / 180;

op::Augmentation augmentation_for(const ModelSpec& spec, int crop, float drop_share) {
  const auto [mirrors_x, mirrors_y, mirrors_z] = spec.mirrors();
  op::Augmentation most{.mirrors = {mirrors_x, mirrors_y, mirrors_z},
                        .warp_share = 0.5F,
                        .rotation = 15 * kDegree,
                        .zoom = 0.1F,
                        .jitter = crop > 0 ? static_cast<float>(crop) / 4 : 4,
                        .gain = 0.15F,
                        .shift = 0.15F};
  if (const Preprocessing& preprocessing = spec.task.preprocessing; preprocessing.takes_subsets) {
    most.drop_share = drop_share;
    for (const Channel& channel : preprocessing.channels)
      most.keeps_one_of |= static_cast<std::uint32_t>(shows_oedema(channel.name)) << most.channels++;
  }
  if (spec.architecture->input != InputForm::kPatches) return most;
  most.jitter = 0;  // random_patches has moved them
  // Interpolating along three axes blurs more than along two.
  most.warp_share = 0.25F;
  most.rotation = 10 * kDegree;
  const Spacing& mm = spec.task.preprocessing.spacing.value();
  const bool is_thin = std::min({spec.plan.patch.depth, spec.plan.patch.height, spec.plan.patch.width}) < 16;
  if (std::ranges::max(mm) < 2 * std::ranges::min(mm) && !is_thin) most.tilt = most.rotation;
  return most;
}

}  // namespace

PixelObjective choose_objective(std::optional<PixelObjective> wanted, const ModelSpec& spec) {
  const Architecture& architecture = *spec.architecture;
  if (wanted == PixelObjective::kUncertainty && !architecture.has_flip_logits)
    throw InputError("--loss uncertainty needs one of the dense nets");
  if (wanted == PixelObjective::kUncertainty && spec.task.is_exclusive())
    throw InputError("--loss uncertainty is for sigmoids, and the labels {} share a softmax",
                     spec.task.scheme.text());
  if (wanted) return *wanted;
  const PixelObjective usual =
      spec.knows_flips ? PixelObjective::kUncertainty : architecture.defaults.objective;
  return usual == PixelObjective::kUncertainty && spec.task.is_exclusive() ? PixelObjective::kDice : usual;
}

int default_crop(std::span<const Scan> scans, const Architecture& architecture, bool on_gpu) {
  const float millimetres = on_gpu ? 160 : 96;
  const int pixels = static_cast<int>(std::lround(millimetres / std::ranges::min(scans[0].spacing) / 8)) * 8;
  const int largest = round_up(std::ranges::max(median_size(scans)), 8);  // more would be only padding
  return round_up(std::clamp(std::min(pixels, largest), 32, on_gpu ? 192 : 96), architecture.size_multiple);
}

Recipe make_recipe(const ExperimentOptions& options, const ModelSpec& spec, int batch, int crop) {
  const Architecture& architecture = *spec.architecture;
  if (const int multiple = std::lcm(4, architecture.size_multiple); crop % multiple != 0)
    throw InputError("--crop {}: must be a multiple of {}", crop, multiple);
  Framing framing = architecture.frame;
  if (architecture.input == InputForm::kSliceCrops) framing = {{crop, crop}};
  if (architecture.input == InputForm::kPatches) framing = {spec.plan.patch};
  const ModelOptions& model = options.model;
  const bool is_pretrained = !model.from.empty() || !model.weights.empty();
  return {.batch = batch,
          .framing = framing,
          .rate = model.rate > 0 ? model.rate : architecture.defaults.rate * (is_pretrained ? 0.3F : 1),
          .objective = choose_objective(model.objective, spec),
          .augmentation = augmentation_for(spec, crop, model.drop_share),
          .seed = options.seed};
}

double steps_per_pass(const Recipe& recipe, std::span<const Example> examples) {
  double samples = 0;
  for (const Example& example : examples) {
    const auto inside = std::ranges::count_if(example.labels, is_inside);
    samples += recipe.framing.box_height > 0 ? static_cast<double>(example.slices.size())
                                             : static_cast<double>(inside) / recipe.framing.pixels();
  }
  return samples / recipe.batch;
}

int steps_for_passes(double passes, const Recipe& recipe, std::span<const Example> examples) {
  const double most = recipe.framing.depth > 1 ? 250'000 : 1e9;
  return static_cast<int>(std::min(std::ceil(passes * steps_per_pass(recipe, examples)), most));
}

}  // namespace gyrus
