#pragma once

#include <optional>
#include <vector>

#include "models/network.h"
#include "nn/logit_ops.h"
#include "nn/program.h"

namespace gyrus {

// A model's view of one scan. Both are (z, y, x, target) on the scan's grid. A softmax's logits have the
// background's taken from them, so that with either loss a positive one speaks for its target.
struct Logits {
  static constexpr float kBackground = -12;  // where the scan shows nothing

  std::vector<float> values;
  std::vector<float> flips;  // empty unless the model has learnt them

  void require_finite() const;
};

// The mean of a voxel's logits over planes and flips, gathered on the device. Where the model rates its own
// reliability, each counts by -log of its chance of being wrong.
class LogitMean {
 public:
  // For one scan after another, each of at most `voxels`.
  LogitMean(const Network& network, Device& device, std::int64_t voxels);

  // Makes the graph of `output` add it to the sums. Threads may run different slices of a plane side by side.
  void record(Tensor crops, const VolumeTensors& volumes, const NetworkOutput& output) const;
  // Waits for the means of a scan of that many voxels, and starts afresh. If it `is_last`, the
  // weights' memory is given up first, to make room for the result.
  Logits take(std::int64_t voxels, bool is_last = false);

 private:
  LogitSumTensors tensors(Graph& graph) const;

  Device& device_;
  op::AddLogits settings_;
  Shape shape_;
  Memory weights_, logits_, flips_;
  Graph division_graph_{Mode::kInference, DType::kF32};
  std::optional<Program> division_;
};

}  // namespace gyrus
