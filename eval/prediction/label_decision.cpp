#include "eval/prediction/label_decision.h"

#include <algorithm>
#include <numeric>

namespace gyrus {

LabelDecision::LabelDecision(std::span<const Region> targets, std::int64_t voxels)
    : targets_(targets), order_(targets.size()), labels_(voxels) {
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, std::greater(), [&](int i) { return targets[i].classes().size(); });
  for (std::size_t step = 1; step < order_.size(); ++step) {
    if (joined(0, step) != 0) largest_.resize(voxels);
  }
}

std::uint8_t LabelDecision::joined(std::uint8_t label, std::size_t step) const {
  std::uint8_t best = 0;
  std::ptrdiff_t fewest = PTRDIFF_MAX;
  for (const std::uint8_t candidate : targets_[order_[step]].classes()) {
    const auto agrees = [&](int earlier) {
      return targets_[earlier].has(candidate) == targets_[earlier].has(label);
    };
    if (candidate == kAnyForeground || !std::all_of(order_.begin(), order_.begin() + step, agrees)) continue;
    const auto memberships =
        std::ranges::count_if(targets_, [&](const Region& it) { return it.has(candidate); });
    if (memberships >= fewest) continue;
    fewest = memberships;
    best = candidate;
  }
  return best;
}

void LabelDecision::add(const float* logits, std::size_t stride) {
  std::array<std::uint8_t, 256> after{};  // by the class before
  for (int label = 0; label < 256; ++label) after[label] = joined(label, step_);
  ++step_;
  for (std::size_t i = 0; i < labels_.size(); ++i) {
    const float logit = logits[i * stride];
    if (!(logit > 0)) continue;
    if (after[labels_[i]] != 0) {
      labels_[i] = after[labels_[i]];
    } else if (after[0] != 0 && logit > largest_[i]) {
      labels_[i] = after[0];
    }
    if (!largest_.empty()) largest_[i] = std::max(largest_[i], logit);
  }
}

}  // namespace gyrus
