#pragma once

#include <array>
#include <optional>
#include <vector>

#include "nn/layers.h"

// ResNet-50 (He et al. 2016). Layers have the names of the first Keras port, such as "res2a_branch2a" and
// "bn2a_branch2a", in every variant.
namespace gyrus {

enum class ResNetVariant : std::uint8_t {
  kKerasOld,  // stride on a block's first 1x1; biases
  kKerasNew,  // the same with another epsilon
  kTorch,     // stride on the 3x3; no biases
};

struct ResNetConfig {
  ResNetVariant variant = ResNetVariant::kKerasOld;
  int input_channels = 3;
  int width = 64;                         // of the stem; stage outputs have 4, 8, 16 and 32 times as many
  std::array<int, 4> blocks{3, 4, 6, 3};  // in stages 2 to 5

  bool operator==(const ResNetConfig&) const = default;
};

// A block's result, and its last convolution's output before normalisation.
struct BlockOutput {
  Tensor activation, tap;
};

class Bottleneck {
 public:
  // `label` is the stage and block, such as "2a". The first block of a stage projects its shortcut.
  Bottleneck(ParameterList& list, ResNetVariant variant, const std::string& label, int inputs, int width,
             int stride);
  BlockOutput operator()(Tensor x) const;

 private:
  struct Branch {
    Conv conv;
    BatchNorm norm;
  };
  static Branch branch(ParameterList& list, ResNetVariant variant, const std::string& name, int inputs,
                       int outputs, ConvOptions options, float initial_gamma = 1);

  Branch a_, b_, c_;
  std::optional<Branch> projection_;
};

// The stem and the first `stages` stages after it.
class ResNetTrunk {
 public:
  ResNetTrunk(ParameterList& list, const ResNetConfig& config, int stages);
  // The last block's output for each stage.
  std::vector<BlockOutput> operator()(Tensor image) const;

 private:
  Conv stem_;
  BatchNorm stem_norm_;
  std::vector<std::vector<Bottleneck>> stages_;
};

// The whole network. Its last layer is named "fc" and the number of classes, such as "fc1000".
class ResNetClassifier {
 public:
  ResNetClassifier(ParameterList& list, const ResNetConfig& config, int classes);
  Tensor operator()(Tensor image) const;  // (N, H, W, C) -> logits (N, 1, 1, classes)

 private:
  ResNetTrunk trunk_;
  Linear top_;
};

// The segmentation network of Pavlov et al. 2019: weighted sums of the taps of three stages, added from
// coarse to fine.
class MultiScaleNet {
 public:
  static constexpr int kStride = 4;

  MultiScaleNet(ParameterList& list, const ResNetConfig& config, int outputs = 1);
  Tensor operator()(Tensor image) const;  // (N, H, W, C) -> logits (N, H / 4, W / 4, outputs)

 private:
  ResNetTrunk trunk_;
  std::vector<Linear> heads_;  // by stage
};

}  // namespace gyrus
