#pragma once

#include <memory>
#include <vector>

#include "eval/prediction/logit_mean.h"
#include "eval/prediction/sliding_window.h"
#include "models/network.h"
#include "nn/program.h"

namespace gyrus {

struct SegmentOptions {
  bool all_planes = true;  // for crops of slices; a 3D network's counterpart is each patch's mirror image
  bool flips = false;      // also the mirror image of each slice, if the model has learnt from such
};

// Runs a network over whole scans, slice by slice or patch by patch, with the weights that the store holds at
// the time.
class Segmenter {
 public:
  Segmenter(const Network& network, const ParameterStore& store, Fusion fusion);
  ~Segmenter();

  Logits operator()(const Scan& scan, Grade grade, const SegmentOptions& options = {});
  // The part of that which needs the device. The caller must call require_finite() on the result.
  Logits unchecked(const Scan& scan, Grade grade, const SegmentOptions& options);

 private:
  struct Plan;
  class Workspace;

  const Network& network_;
  const ParameterStore& store_;
  Fusion fusion_;
  std::unique_ptr<Workspace> workspace_;
  std::unique_ptr<SlidingWindow> windows_;
};

// The post-processed labels on the scan's own grid.
std::vector<std::uint8_t> to_labels(const Scan& scan, const Logits& logits, const ModelSpec& spec);

}  // namespace gyrus
