#include "nn/models/dense_net.h"

namespace gyrus {
namespace {

constexpr int kStemDepth = 3;  // the slices that one 3x3x3 convolution spans

// The foreground is rare, and so is a wrong label. Heads that start out saying so waste no steps on learning
// it.
constexpr LinearOptions kHead{.initial_bias = -2, .initial_gain = 0.5F};

}  // namespace

DenseNetConfig DenseNetConfig::compact() {
  return {.stem_width = 16,
          .down_widths = {32},
          .growth = 8,
          .dilations = {1, 2, 4, 8},
          .units_per_dilation = 3,
          .up_width = 32,
          .targets = 3};
}

DenseNetConfig DenseNetConfig::deepscan() {
  return {.stem_width = 32,
          .down_widths = {128},
          .growth = 12,
          .dilations = {1, 2, 4, 8},
          .units_per_dilation = 6,
          .up_width = 416,
          .targets = 5,
          .padding = Padding::kReplicate};
}

DenseNetConfig DenseNetConfig::deepscan_deep() {
  DenseNetConfig config = deepscan();
  config.down_widths = {128, 256};
  config.dilations = {1, 2, 4};
  config.up_width = 472;
  return config;
}

DenseNet::DenseNet(ParameterList& list, const DenseNetConfig& config)
    : slice_channels_(config.slice_channels),
      logit_head_(list, "logits", config.up_width, config.targets, kHead),
      flip_head_(list, "flips", config.up_width, config.targets, kHead) {
  const auto conv = [&](const std::string& name, int inputs, int outputs, int dilation = 1) {
    return Conv(list, name, inputs, outputs, {.dilation = dilation, .padding = config.padding});
  };
  const auto conv_norm = [&](const std::string& name, int inputs, int outputs) {
    return ConvNorm{conv(name, inputs, outputs), BatchNorm(list, name + "_norm", outputs)};
  };

  stem_.push_back(conv_norm("stem1", kStemDepth * config.slice_channels, config.stem_width));
  stem_.push_back(conv_norm("stem2", kStemDepth * config.stem_width, config.stem_width));
  int channels = config.stem_width;
  for (const int width : config.down_widths) {
    const std::string name = fmt::format("down{}", down_.size() + 1);
    down_.push_back({conv_norm(name + "a", channels, width), conv_norm(name + "b", width, width)});
    channels = width;
  }
  for (const int dilation : config.dilations) {
    for (int unit = 0; unit < config.units_per_dilation; ++unit) {
      const std::string name = fmt::format("dense{}", units_.size() + 1);
      units_.push_back(
          {conv(name, channels, config.growth, dilation), BatchNorm(list, name + "_norm", channels)});
      channels += config.growth;
    }
  }
  for (auto skip = config.down_widths.rbegin(); skip != config.down_widths.rend(); ++skip) {
    const std::string name = fmt::format("up{}", up_.size() + 1);
    const int width = config.up_width;
    up_.push_back({conv(name, channels, width), conv_norm(name + "a", *skip + width, width),
                   conv_norm(name + "b", width, width)});
    channels = width;
  }
}

// A 3x3x3 convolution without padding in depth is a 3x3 one over each window of three slices.
Tensor DenseNet::stem(Tensor slices) const {
  const auto first_layer = [&](Tensor windows) { return relu(stem_[0].norm(stem_[0].conv(windows))); };
  const int window = kStemDepth * slice_channels_;
  Tensor x;  // (N, H, W, 3 * width)
  if (slices.graph().mode() == Mode::kTraining) {
    // The windows share the batch's statistics, so they become samples: (3N, H, W, 3C).
    x = stack_channels(first_layer(unfold_channels(slices, window, slice_channels_)), kStemDepth);
  } else {
    // Slices and concatenations become views, so nothing is copied.
    for (int i = 0; i < kStemDepth; ++i) {
      const Tensor part = first_layer(slice_channels(slices, i * slice_channels_, window));
      x = x ? concat(x, part) : part;
    }
  }
  return relu(stem_[1].norm(stem_[1].conv(x)));
}

NetworkOutput DenseNet::operator()(Tensor slices) const {
  Tensor x = stem(slices);
  std::vector<Tensor> skips;
  for (const auto& [first, second] : down_) {
    skips.push_back(second.norm(second.conv(relu(first.norm(first.conv(x))))));
    x = max_pool(skips.back(), {.height = 2, .width = 2, .stride = 2});
  }
  for (const ConvNorm& unit : units_) x = concat(x, unit.conv(relu(unit.norm(x))));
  for (const auto& [reduce, first, second] : up_) {
    x = concat(skips.back(), reduce(upsample(x, op::Interpolation::kBilinear)));
    skips.pop_back();
    x = relu(first.norm(first.conv(x)));
    x = relu(second.norm(second.conv(x)));
  }
  return {logit_head_(x), flip_head_(x)};
}

}  // namespace gyrus
