#include "models/architecture.h"

#include <algorithm>
#include <cmath>

#include "data/tables/text.h"

namespace gyrus {
namespace {

std::vector<Architecture>& registry() {
  static std::vector<Architecture> all;
  return all;
}

}  // namespace

bool register_architecture(const Architecture& architecture) {
  registry().insert(std::ranges::lower_bound(registry(), architecture.name, {}, &Architecture::name),
                    architecture);
  return true;
}

const std::vector<Architecture>& architectures() { return registry(); }

std::vector<std::string> architecture_names() {
  std::vector<std::string> names;
  for (const Architecture& architecture : registry()) names.emplace_back(architecture.name);
  return names;
}

const Architecture& find_architecture(std::string_view name) {
  const auto found = std::ranges::find(registry(), name, &Architecture::name);
  if (found == registry().end())
    throw InputError("{} is not a known network: this program has {}", name,
                     join(architecture_names(), ", "));
  return *found;
}

CropSize plan_patch(const DataSummary& data, const Index3& multiples) {
  // A CPU learns most from many small steps, while a GPU needs large ones to stay busy.
  const double most_voxels = std::pow(data.crop > 0 ? data.crop : data.on_gpu ? 128 : 40, 3);
  Index3 steps{};  // each side, in its multiples
  for (int a = 0; a < 3; ++a)
    steps[a] = std::max((2 * data.size[a] + multiples[a] - 1) / (2 * multiples[a]), 1);
  const auto side = [&](int a) { return steps[a] * multiples[a]; };
  while (1.0 * side(0) * side(1) * side(2) > most_voxels) {
    const int longest = std::ranges::max(Index3{0, 1, 2}, {},
                                         [&](int a) { return steps[a] > 1 ? side(a) * data.spacing[a] : 0; });
    if (steps[longest] == 1) break;
    --steps[longest];
  }
  return {.height = side(1), .width = side(0), .depth = std::max(side(2), 2)};
}

Loss segmentation_loss(const NetworkOutput& output, Tensor targets, PixelObjective objective,
                       bool is_exclusive) {
  if (objective == PixelObjective::kUncertainty)
    return uncertainty_loss(output.logits, output.flip_logits, targets);
  const float dice_weight = objective == PixelObjective::kDice ? 1 : 0;
  return is_exclusive ? softmax_pixel_loss(output.logits, targets, {dice_weight})
                      : pixel_loss(output.logits, targets, {dice_weight});
}

const Region& everything_inside() {
  static const Region region = [] {
    std::vector<std::uint8_t> labels;
    for (int label = 0; label < 256; ++label) {
      if (is_inside(label) && !is_unlabelled(label)) labels.push_back(label);
    }
    return Region("inside", labels);
  }();
  return region;
}

}  // namespace gyrus
