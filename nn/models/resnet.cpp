#include "nn/models/resnet.h"

namespace gyrus {
namespace {

constexpr int kExpansion = 4;

// From random weights, blocks that start near the identity learn much sooner.
constexpr float kResidualGamma = 0.2F;

bool is_keras(ResNetVariant variant) { return variant != ResNetVariant::kTorch; }

float epsilon_of(ResNetVariant variant) {
  if (variant == ResNetVariant::kKerasOld) return 1e-3F;
  return variant == ResNetVariant::kKerasNew ? 1.001e-5F : 1e-5F;
}

int stage_channels(const ResNetConfig& config, int stage) { return kExpansion * (config.width << stage); }

}  // namespace

Bottleneck::Branch Bottleneck::branch(ParameterList& list, ResNetVariant variant, const std::string& name,
                                      int inputs, int outputs, ConvOptions options, float initial_gamma) {
  options.bias = is_keras(variant);
  return {Conv(list, "res" + name, inputs, outputs, options),
          BatchNorm(list, "bn" + name, outputs,
                    {.epsilon = epsilon_of(variant), .initial_gamma = initial_gamma})};
}

Bottleneck::Bottleneck(ParameterList& list, ResNetVariant variant, const std::string& label, int inputs,
                       int width, int stride)
    : a_(branch(list, variant, label + "_branch2a", inputs, width, {1, is_keras(variant) ? stride : 1})),
      b_(branch(list, variant, label + "_branch2b", width, width, {3, is_keras(variant) ? 1 : stride})),
      c_(branch(list, variant, label + "_branch2c", width, kExpansion * width, {1}, kResidualGamma)) {
  if (label.back() == 'a')
    projection_ = branch(list, variant, label + "_branch1", inputs, kExpansion * width, {1, stride});
}

BlockOutput Bottleneck::operator()(Tensor x) const {  // x: (N, H, W, C)
  const Tensor shortcut = projection_ ? projection_->norm(projection_->conv(x)) : x;
  Tensor y = relu(a_.norm(a_.conv(x)));
  y = relu(b_.norm(b_.conv(y)));
  const Tensor tap = c_.conv(y);
  return {relu(c_.norm(tap) + shortcut), tap};
}

ResNetTrunk::ResNetTrunk(ParameterList& list, const ResNetConfig& config, int stages)
    : stem_(list, "conv1", config.input_channels, config.width,
            {.size = 7, .stride = 2, .bias = is_keras(config.variant)}),
      stem_norm_(list, "bn_conv1", config.width, {.epsilon = epsilon_of(config.variant)}),
      stages_(stages) {
  int channels = config.width;
  for (int stage = 0; stage < stages; ++stage) {
    for (int block = 0; block < config.blocks[stage]; ++block) {
      const std::string label = fmt::format("{}{:c}", stage + 2, 'a' + block);
      const int stride = stage > 0 && block == 0 ? 2 : 1;
      stages_[stage].emplace_back(list, config.variant, label, channels, config.width << stage, stride);
      channels = stage_channels(config, stage);
    }
  }
}

std::vector<BlockOutput> ResNetTrunk::operator()(Tensor image) const {
  BlockOutput latest{
      max_pool(relu(stem_norm_(stem_(image))), {.height = 3, .width = 3, .stride = 2, .padding = 1})};
  std::vector<BlockOutput> outputs;
  for (const auto& stage : stages_) {
    for (const Bottleneck& block : stage) latest = block(latest.activation);
    outputs.push_back(latest);
  }
  return outputs;
}

ResNetClassifier::ResNetClassifier(ParameterList& list, const ResNetConfig& config, int classes)
    : trunk_(list, config, 4),
      top_(list, fmt::format("fc{}", classes), stage_channels(config, 3), classes, {.initial_gain = 0.1F}) {}

Tensor ResNetClassifier::operator()(Tensor image) const {
  return top_(global_average_pool(trunk_(image).back().activation));
}

MultiScaleNet::MultiScaleNet(ParameterList& list, const ResNetConfig& config, int outputs)
    : trunk_(list, config, 3) {
  for (int stage = 0; stage < 3; ++stage) {
    // The paper numbers its maps from the coarsest.
    heads_.emplace_back(list, fmt::format("head{}", 3 - stage), stage_channels(config, stage), outputs,
                        LinearOptions{.bias = false, .initial_gain = 0.01F});
  }
}

Tensor MultiScaleNet::operator()(Tensor image) const {
  const std::vector<BlockOutput> stages = trunk_(image);
  Tensor logits = heads_[2](stages[2].tap);
  for (const int stage : {1, 0}) {
    const Tensor detail = heads_[stage](stages[stage].tap);
    logits = upsample(logits, op::Interpolation::kNearest) + detail;
  }
  return logits;
}

}  // namespace gyrus
