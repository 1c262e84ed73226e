#include <fmt/ranges.h>

#include <algorithm>

#include "base/finite.h"
#include "weights/resnet_layouts.h"

namespace gyrus {
namespace {

using Layer = ResNetLayer;

std::vector<Layer> layers_of(const ResNetConfig& config) {
  std::vector<Layer> layers{{Layer::kConv}, {Layer::kNorm}};
  int ordinal = 0;
  for (int stage = 0; stage < std::ssize(config.blocks); ++stage) {
    for (int block = 0; block < config.blocks[stage]; ++block) {
      for (const int branch : {1, 2, Layer::kShortcut, 3}) {
        if (branch == Layer::kShortcut && block > 0) continue;
        ++ordinal;
        for (const Layer::Kind kind : {Layer::kConv, Layer::kNorm})
          layers.push_back({kind, ordinal, stage, block, branch});
      }
    }
  }
  layers.push_back({Layer::kTop});
  return layers;
}

std::vector<std::int64_t> stored_axes(const Parameter& parameter, const Layer& layer, AxisOrder order) {
  const auto [out, height, width, in, depth] = parameter.shape;
  if (order == AxisOrder::kGyrus) return {out, height, width, in};
  if (parameter.role != Role::kMatrix) return {in};
  const bool is_top = layer.kind == Layer::kTop;
  if (order == AxisOrder::kKeras && is_top) return {in, out};
  if (order == AxisOrder::kKeras) return {height, width, in, out};
  if (is_top) return {out, in};
  return {out, in, height, width};
}

// Vectors come out unchanged, since all their axes but one have length 1.
std::vector<float> in_our_order(const std::vector<float>& stored, const Shape& shape, AxisOrder order) {
  if (order == AxisOrder::kGyrus) return stored;
  const int taps = shape.h * shape.w;
  std::vector<float> values;
  values.reserve(stored.size());
  for (std::size_t out = 0; out < std::size_t(shape.n); ++out) {
    for (int tap = 0; tap < taps; ++tap) {
      for (std::size_t in = 0; in < std::size_t(shape.c); ++in) {
        values.push_back(stored[order == AxisOrder::kKeras ? (tap * shape.c + in) * shape.n + out
                                                           : (out * shape.c + in) * taps + tap]);
      }
    }
  }
  return values;
}

// What is wrong with an array that the network needs, or nothing.
std::string fault_of(const StoredArray* array, const std::vector<std::int64_t>& axes, bool is_variance) {
  if (array == nullptr) return "is missing";
  if (array->axes != axes)
    return fmt::format("has the shape ({}), not ({})", fmt::join(array->axes, ", "), fmt::join(axes, ", "));
  if (!all_finite(array->values)) return "has values that are not finite";
  return is_variance && std::ranges::min(array->values) < 0 ? "is a variance with negative values" : "";
}

}  // namespace

ImageNetWeights convert_resnet(const Path& path, const ResNetLayout& layout, const StoredArrays& arrays,
                               int width) {
  const auto wrong = [&](const std::string& name, const std::string& fault) {
    return InputError(
        "{}: the array {} {}; give the weights of a ResNet-50, such as those that "
        "the fetch-imagenet script gets",
        path.string(), name, fault);
  };
  ImageNetWeights weights{{.variant = layout.variant, .width = width}};
  ParameterList list;
  const ResNetClassifier network(list, weights.config, kImageNetClasses);
  const ResNetLayout ours = gyrus_layout(layout.variant);

  std::set<std::string> used;
  for (const Layer& layer : layers_of(weights.config)) {
    const auto has = [&](int slot) { return arrays.contains(layout.array_name(layer, slot)); };
    if (layer.kind == Layer::kTop && !has(0) && !has(1)) continue;
    for (int slot = 0; slot < (layer.kind == Layer::kNorm ? 4 : 2); ++slot) {
      const auto parameter = std::ranges::find(list.all(), ours.array_name(layer, slot), &Parameter::name);
      if (parameter == list.all().end()) continue;  // a bias that this variant does without
      const std::string name = layout.array_name(layer, slot);
      const auto found = arrays.find(name);
      const StoredArray* array = found == arrays.end() ? nullptr : &found->second;
      const std::string fault = fault_of(array, stored_axes(*parameter, layer, layout.order),
                                         parameter->name.ends_with("/variance"));
      if (array == nullptr || !fault.empty()) throw wrong(name, fault);
      weights.arrays[parameter->name] = {parameter->shape,
                                         in_our_order(array->values, parameter->shape, layout.order)};
      used.insert(name);
    }
  }

  // A deeper network, or one with attention in its blocks, has all of ResNet-50's arrays too.
  for (const auto& [name, array] : arrays) {
    if (array.axes.size() == 4 && name.starts_with(layout.scope) && !used.contains(name))
      throw wrong(name, "is a convolution that ResNet-50 does not have");
  }
  return weights;
}

}  // namespace gyrus
