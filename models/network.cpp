#include "models/network.h"

#include <algorithm>

#include "data/tables/text.h"

namespace gyrus {
namespace {

// What each channel of a slice holds: a channel's name, or nothing for the grade.
std::vector<std::string> channel_contents(const Network& network) {
  const std::vector<Channel>& channels = network.spec().task.preprocessing.channels;
  std::vector<std::string> contents(network.inputs());
  for (int i = 0; i < network.image_form().channels; ++i)
    contents[i] = keyword(channels[i % channels.size()].name);
  return contents;
}

std::vector<Region> outputs_for(const Architecture& architecture, const Task& task) {
  if (task.scheme.is_tumour && architecture.tumour_outputs != nullptr) return architecture.tumour_outputs();
  std::vector<Region> outputs = task.targets;
  if (task.is_exclusive()) {
    outputs.insert(outputs.begin(), Region("", {}));
  } else if (outputs.size() > op::kMostOverlappingTargets) {
    throw InputError("{} regions overlap, and a model marks at most {} such", outputs.size(),
                     op::kMostOverlappingTargets);
  }
  return outputs;
}

// `layer` is (out, taps..., slices * from.size()). A channel that is repeated shares its weight evenly.
Array with_other_inputs(const Array& layer, const std::vector<std::string>& from,
                        const std::vector<std::string>& to) {
  const std::size_t taps = layer.values.size() / from.size();
  Array adapted{layer.shape.with_channels(static_cast<int>(layer.shape.c / from.size() * to.size())),
                std::vector<float>(taps * to.size())};
  for (std::size_t target = 0; target < to.size(); ++target) {
    const auto copies = static_cast<float>(std::ranges::count(to, to[target]));
    for (std::size_t source = 0; source < from.size(); ++source) {
      for (std::size_t tap = 0; tap < taps && from[source] == to[target]; ++tap)
        adapted.values[tap * to.size() + target] += layer.values[tap * from.size() + source] / copies;
    }
  }
  return adapted;
}

}  // namespace

Network::Network(const ModelSpec& spec) : spec_(spec), outputs_(outputs_for(*spec.architecture, spec.task)) {
  const auto channels = static_cast<int>(spec.task.preprocessing.channels.size());
  image_form_ = {.slices = architecture().slices,
                 .stored_channels = channels,
                 .channels = std::max(channels, architecture().least_inputs),
                 .tagged = spec.takes_grade,
                 .scale = spec.input_scale};
  if (spec.task.targets.empty()) throw InputError("it marks no region");
  for (const Region& target : spec.task.targets) output_of(target);
  forward_ = architecture().build(parameters_, {inputs(), static_cast<int>(outputs_.size()), spec.plan});
}

int Network::output_of(const Region& target) const {
  const auto found = std::ranges::find(outputs_, target);
  if (found == outputs_.end())
    throw InputError("the {} net does not mark the {} region", architecture().name, target.name());
  return static_cast<int>(found - outputs_.begin());
}

op::CropTargets Network::target_form() const {
  const Task& task = spec_.task;
  op::CropTargets form{.cell = architecture().cell,
                       .is_exclusive = task.is_exclusive(),
                       .is_inside_only = architecture().input != InputForm::kResizedSlices};
  for (std::uint32_t c = 0; c < outputs_.size(); ++c) {
    const Region& output = outputs_[c];
    for (int label = 0; label < 256; ++label) {
      if (output.has(label)) form.channels_of[label] |= form.is_exclusive ? c : 1U << c;
    }
    if (form.is_exclusive) continue;
    const bool is_labelled = std::ranges::contains(task.targets, output) || output == everything_inside() ||
                             (output == necrosis() &&
                              std::ranges::contains(task.scheme.labels, output.name(), &NamedValues::name));
    if (!is_labelled) form.never_known |= 1U << c;
    if (!output.has(kInside | kAnyForeground)) form.needs_class |= 1U << c;
    // Only the contrast agent shows what lies within a tumour.
    if (task.preprocessing.takes_subsets && output != whole_tumour() && output != everything_inside())
      form.needs_input |= 1U << c;
  }
  const std::vector<std::string> channels = task.preprocessing.channel_names();
  const auto contrast = std::ranges::find(channels, "t1ce");
  if (contrast == channels.end()) form.needs_input = 0;
  if (form.needs_input != 0) form.input = static_cast<int>(contrast - channels.begin());
  return form;
}

ResNetConfig resnet_config(const Network& network) {
  return {.variant = network.spec().plan.variant, .input_channels = network.inputs()};
}

Arrays adapt_weights(const Network& parent, Arrays arrays, const Network& child, std::uint64_t seed) {
  const std::vector<std::string> from = channel_contents(parent), to = channel_contents(child);
  // Channels that share no name are taken to be the same ones, if there are as many.
  if (from != to && std::ranges::find_first_of(from, to) != from.end()) {
    const std::string_view named = child.architecture().first_layer;
    Array& first_layer = arrays.at(named.empty() ? child.parameters().all()[0].name : std::string(named));
    first_layer = with_other_inputs(first_layer, from, to);
  }
  for (auto& [name, fresh] : child.parameters().initial_values(seed)) {
    if (arrays[name].shape != fresh.shape) arrays[name] = std::move(fresh);
  }
  return arrays;
}

}  // namespace gyrus
