#pragma once

#include <optional>

#include "eval/prediction/logit_mean.h"

namespace gyrus {

// Where the windows start along one axis, and how much each counts at each of its voxels. Neighbours overlap
// by at least half. The weights fall off as a Gaussian towards a window's edges, where the network sees
// little context, and at every voxel they add up to 1.
struct WindowAxis {
  std::vector<int> starts;                  // negative if the window is longer than the scan
  std::vector<std::vector<float>> weights;  // by window; 0 beyond the scan

  WindowAxis(int voxels, int window);
};

std::size_t count_windows(const Index3& scan_size, const CropSize& patch);

// Runs a 3D network over scans a patch at a time. Its activations take one patch's memory however large the
// scan is, and only the logits, 4 bytes for each voxel and target, grow with that.
class SlidingWindow {
 public:
  // For scans of up to `voxels`. With `mirrors`, each window is also seen flipped from left to right.
  SlidingWindow(const Network& network, const ParameterStore& store, Fusion fusion, std::int64_t voxels,
                bool mirrors);

  bool can_take(std::int64_t voxels, bool mirrors) const {
    return voxels <= resident_.capacity() && mirrors == (crops_.shape().n == 2);
  }

  Logits operator()(const Scan& scan, Grade grade);

 private:
  const Network& network_;
  ResidentScans resident_;
  Graph graph_;
  Tensor crops_, logits_;
  std::optional<Program> program_;
};

}  // namespace gyrus
