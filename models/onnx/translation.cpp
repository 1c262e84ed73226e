#include "models/onnx/translation.h"

#include <algorithm>

#include "kernels/open_device.h"
#include "nn/passes.h"

namespace gyrus::onnx {
namespace {

// (n, positions, c) -> (n, c, positions). ONNX wants this of images and of weights alike.
std::vector<float> channels_first(const Array& array) {
  const std::size_t positions = array.shape.positions(), channels = array.shape.c;
  std::vector<float> moved(array.values.size());
  for (std::size_t first = 0; first < moved.size(); first += positions * channels) {
    for (std::size_t p = 0; p < positions; ++p) {
      for (std::size_t c = 0; c < channels; ++c)
        moved[first + c * positions + p] = array.values[first + p * channels + c];
    }
  }
  return moved;
}

// Translates one recording of the forward pass. Each node's result becomes an ONNX value, channels first.
class Translator {
 public:
  Translator(const Network& network, const Arrays& arrays, const ParameterStore& store)
      : network_(network),
        arrays_(arrays),
        is_3d_(network.architecture().input == InputForm::kPatches),
        graph_(Mode::kInference, DType::kF32, &store) {
    for (const Parameter& parameter : network.parameters().all())
      parameters_[store.tensor(graph_, parameter).value().id] = parameter.name;
  }

  Model translate(Shape images_shape) && {
    const Tensor images = graph_.input(images_shape, DType::kF32);
    const auto [logits, flip_logits] = network_(images);
    std::vector<std::pair<std::string, Tensor>> outputs{{"logits", Graph::expose(logits)}};
    if (network_.spec().knows_flips && flip_logits)
      outputs.emplace_back("flip_logits", Graph::expose(flip_logits));
    drop_dead_nodes(graph_);

    model_.name = network_.architecture().name;
    model_.input = port("images", images, 1);
    names_[images.value().id] = "images";
    for (const Node& node : graph_.nodes()) {
      // ONNX has no value for moments: each normalisation that reads them does their work.
      if (node.is<op::NormRecall>() || node.is<op::NormStatistics>()) continue;
      op_ = node.op;
      if (!is_3d_ && node.outputs[0].shape().d != 1) refuse("with a depth axis in a 2D network");
      names_[node.outputs[0].value().id] = form_of(node);
    }
    for (const auto& [name, tensor] : outputs) {
      model_.operations.push_back({"Identity", {value(tensor)}, name});
      model_.outputs.push_back(port(name, tensor, network_.architecture().cell));
    }
    return std::move(model_);
  }

 private:
  // Adds a node's operations, and returns the name of its result. To export a new op, add its form here.
  std::string form_of(const Node& node) {
    const auto in = [&](int index) { return value(node.inputs.at(index)); };
    if (node.is<op::Conv>()) return add("Conv", {in(0), in(1)}, geometry(node.as<op::Conv>()));
    if (node.is<op::ConvDataGradient>())
      return add("ConvTranspose", {in(0), in(1)}, geometry(node.as<op::ConvDataGradient>()));
    if (node.is<op::Linear>()) return add("Conv", {in(0), in(1)});
    if (node.is<op::Add>() || node.is<op::AddBias>()) return add("Add", {in(0), in(1)});
    if (node.is<op::Relu>()) return activation(in(0), node.as<op::Relu>().activation);
    if (node.is<op::Norm>()) return norm(node);
    if (node.is<op::MaxPool>()) return add("MaxPool", {in(0)}, window(node.as<op::MaxPool>()));
    if (node.is<op::AveragePool>()) return average_pool(node.inputs[0], node.as<op::AveragePool>());
    if (node.is<op::Upsample>()) return upsample(in(0), node.as<op::Upsample>().interpolation);
    if (node.is<op::Pad>()) return pad(in(0), node.as<op::Pad>().margin);
    if (node.is<op::Concat>()) return concat({in(0), in(1)});
    if (node.is<op::Slice>()) return slice(in(0), node.as<op::Slice>().first, node.outputs[0].shape().c);
    if (node.is<op::Unfold>()) return unfold(node);
    if (node.is<op::Fold>() && node.as<op::Fold>().step == node.inputs[0].shape().c)
      return regroup(in(0), node.outputs[0].shape().c);
    refuse();
  }

  [[noreturn]] void refuse(std::string_view when = {}) const {
    throw InputError(
        "the op {} has no ONNX form{}{}. Build the {} net from the ops of nn/ops.h, or add a form to "
        "models/onnx/translation.cpp",
        op_, when.empty() ? "" : " ", when, network_.architecture().name);
  }

  // ---- The forms of ops ----

  std::string activation(const std::string& x, Activation kind) {
    if (kind == Activation::kRelu) return add("Relu", {x});
    return add("LeakyRelu", {x}, {{"alpha", negative_slope(kind)}});
  }

  std::string norm(const Node& node) {
    using Op = op::Norm;
    const Tensor x = node.inputs[Op::kX], moments = node.inputs[Op::kMoments];
    std::vector inputs{value(x), vector(node.inputs[Op::kGamma]), vector(node.inputs[Op::kBeta])};
    const Node* source = graph_.producer(moments);
    if (source != nullptr && source->is<op::NormRecall>()) {
      inputs.append_range(
          std::array{vector(source->inputs[0]), vector(source->inputs[1])});  // mean, variance
      return add("BatchNormalization", inputs, {{"epsilon", source->as<op::NormRecall>().epsilon}});
    }
    if (source == nullptr || !source->is<op::NormStatistics>() || source->inputs[0] != x ||
        moments.shape().n != x.shape().n)
      refuse("unless its moments are running ones, or each sample's own");
    return add("InstanceNormalization", inputs, {{"epsilon", source->as<op::NormStatistics>().epsilon}});
  }

  std::string average_pool(Tensor x, const op::PoolWindow& pool) {
    // This is how global_average_pool is recorded. Its window must follow the size of the image.
    if (pool.height == x.shape().h && pool.width == x.shape().w && pool.padding == 0)
      return add("ReduceMean", {value(x)}, {{"axes", Ints{-2, -1}}});
    Attributes attributes = window(pool);
    attributes["count_include_pad"] = 1;
    return add("AveragePool", {value(x)}, attributes);
  }

  std::string upsample(const std::string& x, op::Interpolation interpolation) {
    const Ints factors = full_shape(1, 1, {1, 2, 2});
    const std::string scales = "scales";
    model_.constants[scales] = {{std::ssize(factors)}, std::vector<float>(factors.begin(), factors.end())};
    const Attributes nearest{
        {"mode", "nearest"}, {"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}};
    const Attributes bilinear{{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}};
    return add("Resize", {x, "", scales}, interpolation == op::Interpolation::kNearest ? nearest : bilinear);
  }

  std::string pad(const std::string& x, int margin) {
    return add("Pad", {x, constant(at_both_ends(full_shape(0, 0, {0, margin, margin})))}, {{"mode", "edge"}});
  }

  std::string concat(std::vector<std::string> parts) {
    return add("Concat", std::move(parts), {{"axis", 1}});
  }

  std::string slice(const std::string& x, int first, int count) {
    return add("Slice", {x, constant({first}), constant({first + count}), constant({1})});  // along axis 1
  }

  // With channels first, (N, windows * C, H, W) and (N * windows, C, H, W) have the same order in memory.
  std::string regroup(const std::string& x, int channels) {
    return add("Reshape", {x, constant(full_shape(-1, channels, {0, 0, 0}))});  // 0 keeps an axis
  }

  std::string unfold(const Node& node) {
    const Tensor x = node.inputs[0];
    const int channels = node.outputs[0].shape().c;
    std::vector<std::string> windows;
    for (int first = 0; first + channels <= x.shape().c; first += node.as<op::Unfold>().step)
      windows.push_back(slice(value(x), first, channels));
    return regroup(concat(windows), channels);
  }

  // ---- Axes. A 2D network has no depth. ----

  Ints axes(int depth, int height, int width) const {
    return is_3d_ ? Ints{depth, height, width} : Ints{height, width};
  }

  Ints full_shape(int samples, int channels, std::array<int, 3> sides) const {
    Ints shape{samples, channels};
    shape.append_range(axes(sides[0], sides[1], sides[2]));
    return shape;
  }

  // ONNX lists the padding before each axis, and then that after each.
  static Ints at_both_ends(const Ints& margins) {
    Ints both = margins;
    both.append_range(margins);
    return both;
  }

  Attributes geometry(const op::ConvGeometry& settings) const {
    const auto& [stride, dilation, padding] = settings;
    return {{"strides", axes(stride.d, stride.h, stride.w)},
            {"dilations", axes(dilation.d, dilation.h, dilation.w)},
            {"pads", at_both_ends(axes(padding.d, padding.h, padding.w))}};
  }

  Attributes window(const op::PoolWindow& pool) const {
    return {{"kernel_shape", axes(1, pool.height, pool.width)},
            {"strides", axes(1, pool.stride, pool.stride)},
            {"pads", at_both_ends(axes(0, pool.padding, pool.padding))}};
  }

  // `cell` pixels of the input, along the height and the width, make one of this tensor.
  Port port(const std::string& name, Tensor tensor, int cell) const {
    Port result{name, {"batch", tensor.shape().c}};
    if (is_3d_) result.shape.emplace_back("depth");
    for (const char* side : {"height", "width"})
      result.shape.emplace_back(cell == 1 ? std::string(side) : fmt::format("{}/{}", side, cell));
    return result;
  }

  // ---- Values. Each function returns the name of one. ----

  std::string add(const char* type, std::vector<std::string> inputs, Attributes attributes = {}) {
    std::string output = fmt::format("{}_{}", type, model_.operations.size());
    model_.operations.push_back({type, std::move(inputs), output, std::move(attributes)});
    return output;
  }

  std::string constant(const Ints& values) {
    std::string name = fmt::format("constant_{}", model_.constants.size());
    model_.constants[name] = {{std::ssize(values)}, values};
    return name;
  }

  // A node's result, or a parameter as (n, c, [d,] h, w).
  std::string value(Tensor tensor) {
    const int id = tensor.value().id;
    if (names_.contains(id)) return names_[id];
    if (!parameters_.contains(id)) refuse("if it reads what is neither a parameter nor made from the images");
    const Shape& shape = tensor.shape();
    if (!is_3d_ && shape.d != 1) refuse("with a depth axis in a 2D network");
    const std::string& name = names_[id] = "arrays/" + parameters_[id];
    model_.constants[name] = {full_shape(shape.n, shape.c, {shape.d, shape.h, shape.w}),
                              channels_first(arrays_.at(parameters_[id]))};
    return name;
  }

  // One number for each channel, as (c).
  std::string vector(Tensor tensor) {
    const int id = tensor.value().id;
    if (!parameters_.contains(id)) return add("Reshape", {value(tensor), constant({-1})});
    std::string name = "vectors/" + parameters_[id];
    model_.constants[name] = {{tensor.shape().c}, arrays_.at(parameters_[id]).values};
    return name;
  }

  const Network& network_;
  const Arrays& arrays_;
  bool is_3d_;
  Graph graph_;
  std::map<int, std::string> parameters_, names_;  // by Value::id: the names in `arrays_`, and in ONNX
  std::string_view op_;                            // that is being translated
  Model model_;
};

}  // namespace

op::PerAxis<1> size_multiple(const Network& network) {
  const int multiple = network.architecture().size_multiple;
  if (network.architecture().input != InputForm::kPatches) return multiple;
  const std::vector<UNetLevel>& levels = network.spec().plan.levels;
  return levels.empty() ? op::PerAxis<1>(multiple, multiple, multiple)
                        : UNetConfig{.levels = levels}.size_multiple();
}

Model translate(const Network& network, const Arrays& arrays) {
  // The store only gives each parameter a tensor. Nothing runs, so the images take no memory.
  const std::unique_ptr<Device> device = open_device("cpu");
  const ParameterStore store(network.parameters(), *device, DType::kF32);
  const op::PerAxis<1> multiple = size_multiple(network);
  const auto recorded = [&](int scale) {
    // The images are large, so that no window of pooling covers a whole plane by chance.
    return Translator(network, arrays, store)
        .translate(
            {.n = scale,
             .h = scale * round_up(128, multiple.h),
             .w = scale * round_up(160, multiple.w),
             .c = network.architecture().slices * network.inputs(),
             .d = network.architecture().input == InputForm::kPatches ? scale * round_up(8, multiple.d) : 1});
  };
  // A graph is recorded for one shape. It can be trusted with others only if a second shape gives the same.
  Model model = recorded(2);
  if (model != recorded(3)) {
    throw InputError(
        "the {} net records other ops or settings when the batch or the images change their size, so no one "
        "ONNX "
        "graph stands for it. Make its ops independent of those sizes",
        network.architecture().name);
  }
  return model;
}

}  // namespace gyrus::onnx
