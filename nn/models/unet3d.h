#pragma once

#include <string>
#include <vector>

#include "nn/layers.h"

// The 3D U-Net of nnU-Net (Isensee et al. 2021).
namespace gyrus {

// One resolution of the network. Settings are {depth, height, width}.
struct UNetLevel {
  int width = 0;                   // channels
  op::PerAxis<1> stride;           // 1 or 2, from the level above; all 1 for the first level
  op::PerAxis<1> kernel{3, 3, 3};  // 3, or 1 along an axis whose voxels are much longer than the others
};

struct UNetConfig {
  int inputs = 0, outputs = 0;    // channels
  std::vector<UNetLevel> levels;  // the finest first

  // Each side of an image must be a multiple of this: the product of the strides.
  op::PerAxis<1> size_multiple() const;
};

class UNet3d {
 public:
  UNet3d(ParameterList& list, const UNetConfig& config);

  // images (N, D, H, W, inputs) -> logits (N, D, H, W, outputs)
  Tensor operator()(Tensor images) const;

 private:
  // Twice: convolution, instance norm, leaky ReLU. Only the first convolution has the level's stride.
  struct Block {
    Block(ParameterList& list, const std::string& name, int inputs, const UNetLevel& level);
    Tensor operator()(Tensor x) const;

    Conv conv1, conv2;
    InstanceNorm norm1, norm2;
  };

  op::PerAxis<1> size_multiple_;
  // By level. The decoder and its upsampling have no entry for the coarsest.
  std::vector<Block> encoder_, decoder_;
  std::vector<TransposedConv> up_;
  Linear head_;
};

}  // namespace gyrus
