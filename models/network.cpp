#include "models/network.h"

#include <algorithm>

namespace gyrus {
namespace {

constexpr int kColourChannels = 3;
constexpr int kTag = -1;

int slice_channels(const op::CropImages& form) { return form.channels + (form.tagged ? 1 : 0); }

DenseNetConfig dense_config(Net net) {
  if (net == Net::kCompact) return DenseNetConfig::compact();
  return net == Net::kDeepscan ? DenseNetConfig::deepscan() : DenseNetConfig::deepscan_deep();
}

// What each channel of a slice holds: a Modality, or kTag.
std::vector<int> channel_contents(const Network& network) {
  const std::vector<Modality>& modalities = network.spec().preprocessing.modalities;
  std::vector<int> contents(slice_channels(network.image_form()), kTag);
  for (int i = 0; i < network.image_form().channels; ++i)
    contents[i] = static_cast<int>(modalities[i % modalities.size()]);
  return contents;
}

}  // namespace

Network::Network(const ModelSpec& spec) : spec_(spec) {
  const auto modalities = static_cast<int>(spec.preprocessing.modalities.size());
  image_form_ = {.depth = is_dense() ? DenseNetConfig::kSlices : 1,
                 .modalities = modalities,
                 .channels = is_dense() ? modalities : std::max(modalities, kColourChannels),
                 .tagged = spec.takes_grade,
                 .scale = spec.input_scale};
  if (is_dense()) {
    DenseNetConfig config = dense_config(spec.net);
    config.slice_channels = slice_channels(image_form_);
    forward_ = DenseNet(parameters_, config);
    outputs_ = {kWhole, kCore, kEnhancing};
    if (config.targets > 3) outputs_ = {kNecrosis, kEnhancing, kCore, kWhole, kBrain};
  } else {
    forward_ = [net = MultiScaleNet(parameters_, resnet_config(*this))](Tensor images) {
      return DenseNetOutput{net(images)};
    };
    outputs_ = {kWhole};
  }
  if (spec.regions.empty()) throw InputError("it marks no region");
  for (const Region region : spec.regions) output_of(region);
}

int Network::output_of(Region region) const {
  const auto found = std::ranges::find(outputs_, label_bit(region));
  if (found == outputs_.end())
    throw InputError("the {} net does not mark the {} region", name(spec_.net), name(region));
  return static_cast<int>(found - outputs_.begin());
}

ResNetConfig resnet_config(const Network& network) {
  return {.variant = network.spec().variant, .input_channels = slice_channels(network.image_form())};
}

Arrays adapt_inputs(const Network& parent, Arrays arrays, const Network& child) {
  const std::vector<int> from = channel_contents(parent), to = channel_contents(child);
  if (from == to) return arrays;
  Array& first_layer = arrays.at(child.is_dense() ? "stem1/weights" : "conv1/weights");
  const std::size_t taps = first_layer.values.size() / from.size();
  Array adapted{
      first_layer.shape.with_channels(static_cast<int>(first_layer.shape.c / from.size() * to.size())),
      std::vector<float>(taps * to.size())};
  for (std::size_t target = 0; target < to.size(); ++target) {
    const auto copies = static_cast<float>(std::ranges::count(to, to[target]));
    for (std::size_t source = 0; source < from.size(); ++source) {
      for (std::size_t tap = 0; tap < taps && from[source] == to[target]; ++tap) {
        adapted.values[tap * to.size() + target] += first_layer.values[tap * from.size() + source] / copies;
      }
    }
  }
  first_layer = std::move(adapted);
  return arrays;
}

}  // namespace gyrus
