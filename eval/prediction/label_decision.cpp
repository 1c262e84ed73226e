#include "eval/prediction/label_decision.h"

#include <algorithm>
#include <numeric>

namespace gyrus {

LabelDecision::LabelDecision(std::span<const Region> targets, std::int64_t voxels)
    : targets_(targets), order_(targets.size()), voxel_states_(voxels) {
  std::ranges::iota(order_, 0);
  std::ranges::stable_sort(order_, std::greater(), [&](int i) { return targets[i].classes().size(); });
  for (const Region& target : targets) {
    if (!std::ranges::all_of(targets, [&](const Region& other) { return other.overlaps(target); }))
      last_logits_.resize(voxels);
  }
}

std::uint8_t LabelDecision::class_for(const TargetSet& joined) const {
  std::uint8_t best = 0;
  std::size_t fewest = SIZE_MAX;
  for (const std::uint8_t candidate : foreground().classes()) {
    TargetSet own;
    for (std::size_t i = 0; i < order_.size(); ++i) own[i] = targets_[order_[i]].has(candidate);
    const TargetSet so_far = own & ~(~TargetSet() << added_);
    if (joined.none() || so_far != joined || candidate == kAnyForeground || own.count() >= fewest) continue;
    fewest = own.count();
    best = candidate;
  }
  return best;
}

std::uint16_t LabelDecision::state_for(const TargetSet& joined) {
  const std::uint8_t label = class_for(joined);
  if (label == 0) return 0;
  const std::size_t state = std::ranges::find(states_, joined) - states_.begin();
  if (state == states_.size()) {
    states_.push_back(joined);
    classes_.push_back(label);
  }
  return state;
}

void LabelDecision::add(const float* logits, std::size_t stride) {
  const std::size_t own = added_++;
  TargetSet compatible;
  for (std::size_t i = 0; i < own; ++i) compatible[i] = targets_[order_[i]].overlaps(targets_[order_[own]]);
  // By a voxel's state: the state after joining this target, and that after first leaving its rivals.
  std::vector<std::uint16_t> joining(states_.size()), switching(states_.size());
  for (std::size_t state = 0; state < joining.size(); ++state) {
    joining[state] = state_for(TargetSet(states_[state]).set(own));
    if ((states_[state] & ~compatible).any())
      switching[state] = state_for((states_[state] & compatible).set(own));
  }
  for (std::size_t i = 0; i < voxel_states_.size(); ++i) {
    const float logit = logits[i * stride];
    if (!(logit > 0)) continue;
    std::uint16_t next = joining[voxel_states_[i]];
    if (next == 0 && switching[voxel_states_[i]] != 0 && logit > last_logits_[i])
      next = switching[voxel_states_[i]];
    if (next == 0) continue;
    voxel_states_[i] = next;
    if (!last_logits_.empty()) last_logits_[i] = logit;
  }
}

std::vector<std::uint8_t> LabelDecision::labels() const {
  std::vector<std::uint8_t> labels(voxel_states_.size());
  std::ranges::transform(voxel_states_, labels.begin(), [&](std::uint16_t state) { return classes_[state]; });
  return labels;
}

}  // namespace gyrus
