#pragma once

#include <span>
#include <vector>

#include "data/region.h"

namespace gyrus {

// Turns logits into labels one target at a time, so that the logits of all need not be held at once.
//
// A voxel joins a target whose logit is positive, provided that some class lies in that target and in those
// that the voxel has joined before. So an inner region stays inside its outer one. Between targets that share
// no class, the larger logit wins. A softmax's logits come with the background's taken from them, and then
// this is their arg max.
class LabelDecision {
 public:
  LabelDecision(std::span<const Region> targets, std::int64_t voxels);

  // The targets' numbers in the order in which to add them: outer ones first.
  const std::vector<int>& order() const { return order_; }

  // The next target's logit for voxel i is logits[i * stride].
  void add(const float* logits, std::size_t stride = 1);

  std::vector<std::uint8_t> take_labels() { return std::move(labels_); }

 private:
  // The class that a voxel of class `label` gets on joining target number `step` of the order, or 0.
  std::uint8_t joined(std::uint8_t label, std::size_t step) const;

  std::span<const Region> targets_;
  std::vector<int> order_;
  std::size_t step_ = 0;
  std::vector<std::uint8_t> labels_;
  std::vector<float> largest_;  // logit so far; empty if no two targets compete
};

}  // namespace gyrus
