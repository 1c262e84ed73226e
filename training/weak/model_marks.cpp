#include "training/weak/model_marks.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "eval/prediction/label_decision.h"

namespace gyrus {
namespace {

constexpr float kSureLogit = 1;

// For targets that lie side by side, the likeliest one speaks for the foreground.
ModelMarks by_likeliest_target(std::span<const Region> targets, std::span<const float> logits) {
  ModelMarks marks;
  for (std::size_t first = 0; first < logits.size(); first += targets.size()) {
    const auto own = logits.subspan(first, targets.size());
    const auto likeliest = std::ranges::max_element(own);
    marks.logits.push_back(*likeliest);
    marks.classes.push_back(targets[likeliest - own.begin()].classes()[0]);
  }
  return marks;
}

// The target number `outermost` holds the whole foreground, and the others are its parts.
ModelMarks by_outermost_target(std::span<const Region> targets, std::vector<float> logits,
                               std::size_t outermost) {
  const std::size_t voxels = logits.size() / targets.size();
  ModelMarks marks{std::vector<float>(voxels), {}};
  for (std::size_t voxel = 0; voxel < voxels; ++voxel)
    marks.logits[voxel] = std::exchange(logits[voxel * targets.size() + outermost], kSureLogit);
  LabelDecision decision(targets, static_cast<std::int64_t>(voxels));
  for (const int target : decision.order()) decision.add(&logits[target], targets.size());
  marks.classes = decision.labels();
  for (std::size_t i = 0; i < logits.size(); ++i) {
    if (std::abs(logits[i]) < kSureLogit) marks.classes[i / targets.size()] = kAnyForeground;
  }
  return marks;
}

}  // namespace

ModelMarks read_marks(const Task& task, std::vector<float> logits) {
  const auto outermost =
      std::ranges::find_if(task.targets, [](const Region& it) { return it.has(kAnyForeground); });
  if (outermost == task.targets.end()) return by_likeliest_target(task.targets, logits);
  return by_outermost_target(task.targets, std::move(logits), outermost - task.targets.begin());
}

}  // namespace gyrus
