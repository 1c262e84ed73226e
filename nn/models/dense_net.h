#pragma once

#include <vector>

#include "nn/layers.h"
#include "nn/models/network_output.h"

// Dilated dense networks after DeepSCAN (McKinley et al. 2019): five adjacent slices in, the middle one out.
namespace gyrus {

struct DenseNetConfig {
  static constexpr int kSlices = 5;

  int slice_channels = 4;
  int stem_width = 0;
  std::vector<int> down_widths;  // one level each, and each halves the resolution
  int growth = 0;
  std::vector<int> dilations;
  int units_per_dilation = 0;
  int up_width = 0;
  int targets = 0;
  Padding padding = Padding::kZeros;

  static DenseNetConfig compact();
  static DenseNetConfig deepscan();
  static DenseNetConfig deepscan_deep();
};

class DenseNet {
 public:
  DenseNet(ParameterList& list, const DenseNetConfig& config);
  // slices: (N, H, W, 5 * slice_channels), slice by slice. H and W are multiples of 2 per level.
  NetworkOutput operator()(Tensor slices) const;

 private:
  struct ConvNorm {
    Conv conv;
    BatchNorm norm;
  };
  struct Down {
    ConvNorm first, second;
  };
  struct Up {
    Conv reduce;
    ConvNorm first, second;
  };

  Tensor stem(Tensor slices) const;

  int slice_channels_;
  std::vector<ConvNorm> stem_;
  std::vector<Down> down_;
  std::vector<ConvNorm> units_;  // these normalise first
  std::vector<Up> up_;
  Linear logit_head_, flip_head_;
};

}  // namespace gyrus
