#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "data/region.h"

namespace gyrus {

// Turns logits into labels one target at a time, so that the logits of all need not be held at once.
//
// Outer targets come first. A voxel joins one whose logit is positive, if some class lies in it and in just
// those that the voxel has joined before. So with kidney=1+2+3, tumour=2 and cyst=3, a voxel is tumour only
// if it is kidney. Tumour and cyst share no class, so the one with the larger logit wins. A softmax's logits
// come with the background's taken from them, and then this is their arg max.
class LabelDecision {
 public:
  LabelDecision(std::span<const Region> targets, std::int64_t voxels);

  // The targets' numbers in the order in which to add them: outer ones first.
  const std::vector<int>& order() const { return order_; }

  // The next target's logit for voxel i is logits[i * stride].
  void add(const float* logits, std::size_t stride = 1);

  std::vector<std::uint8_t> labels() const;

 private:
  using TargetSet = std::bitset<128>;  // by place in the order

  // The class that lies in those of the targets so far that are `joined`, and in the fewest later ones; or 0.
  std::uint8_t class_for(const TargetSet& joined) const;
  // Its place in `states_`, or 0 if there is no class for it.
  std::uint16_t state_for(const TargetSet& joined);

  std::span<const Region> targets_;
  std::vector<int> order_;
  std::size_t added_ = 0;
  std::vector<TargetSet> states_{TargetSet()};  // the sets that some voxel may have joined
  std::vector<std::uint8_t> classes_{0};        // by state
  std::vector<std::uint16_t> voxel_states_;
  std::vector<float> last_logits_;  // of the target that each voxel joined last; empty if no two compete
};

}  // namespace gyrus
