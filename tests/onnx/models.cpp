// Serves tests/python/test_onnx.py, with the networks of own_networks.cpp registered.
//
//   onnx_test_models write NAME FILE             one of the models below, with random weights
//   onnx_test_models forward FILE N D H W        fp32 images from standard input to logits on standard
//   output,
//                                                both channels last
//   onnx_test_models COMMAND...                  as gyrus
#include <cstdio>
#include <numeric>

#include "apps/command_line.h"
#include "base/random.h"
#include "kernels/open_device.h"
#include "models/network.h"
#include "nn/program.h"

namespace gyrus {
namespace {

ModelSpec spec_of(const std::string& net, const std::vector<Channel>& channels, const LabelScheme& scheme) {
  return {.architecture = &find_architecture(net),
          .task = {{.channels = channels, .spacing = Spacing{4, 4, 4}}, scheme, scheme.regions},
          .has_explicit_scheme = true};
}

ModelSpec tumour_spec(const std::string& net) {
  return spec_of(net, channels_named({"flair", "t1", "t1ce", "t2"}), brats2018_scheme());
}

ModelSpec multiscale_spec(ResNetVariant variant) {
  ModelSpec spec = spec_of("multiscale", channels_named({"flair", "t2"}), brats2018_scheme());
  spec.plan.variant = variant;
  spec.task.targets = {whole_tumour()};
  spec.input_scale = 1.5F;
  return spec;
}

// Not of brains, so the two other normalisations apply.
ModelSpec patch_spec(const std::string& net, std::string_view labels) {
  const Channel fixed{"t1", Normalisation::kFixed, {.low = 50, .high = 900, .mean = 400, .deviation = 250}};
  ModelSpec spec = spec_of(net, {{"flair", Normalisation::kPerImage}, fixed}, parse_labels(labels));
  spec.task.preprocessing.anatomy = Anatomy::kAny;
  spec.task.preprocessing.spacing = Spacing{3.5F, 5, 6};
  spec.plan.patch = {.height = 24, .width = 16, .depth = 32};
  if (net == "unet3d") {
    spec.plan.levels = {{.width = 8, .kernel = {1, 3, 3}},
                        {.width = 8, .stride = {1, 2, 2}},
                        {.width = 8, .stride = {2, 2, 2}}};
  }
  return spec;
}

ModelSpec named_spec(const std::string& name) {
  if (name == "multiscale-keras-old") return multiscale_spec(ResNetVariant::kKerasOld);
  if (name == "multiscale-keras-new") return multiscale_spec(ResNetVariant::kKerasNew);
  if (name == "multiscale-torch") return multiscale_spec(ResNetVariant::kTorch);
  if (name == "unet3d" || name == "own-3d") return patch_spec(name, "left=1,middle=2,right=5");
  if (name == "unet3d-nested") return patch_spec("unet3d", "cyst=3,kidney=1+2+3,lesion=2");
  ModelSpec spec = tumour_spec(name == "compact-graded" ? "compact" : name);
  spec.takes_grade = name == "compact-graded";
  spec.knows_flips = spec.takes_grade || name.starts_with("deepscan");
  return spec;
}

// After a ReLU all inputs are positive, so a filter with a large sum would give one label to every voxel.
void centre_filters(std::span<float> weights, int filter_size) {
  for (; !weights.empty(); weights = weights.subspan(filter_size)) {
    const std::span filter = weights.first(filter_size);
    const float mean = std::reduce(filter.begin(), filter.end()) / static_cast<float>(filter_size);
    for (float& weight : filter) weight -= mean;
  }
}

// No bias, gamma or running statistic keeps the value that it starts with, at which it would have no effect.
// The matrices about keep the size of the signal, so that the logits depend on the images.
Arrays random_arrays(const ParameterList& list) {
  Random random(1);
  Arrays arrays;
  for (const Parameter& parameter : list.all()) {
    const Shape& shape = parameter.shape;
    // Values that are uniform in (-a, a) have the variance a^2 / 3.
    const float reach = parameter.role == Role::kMatrix
                            ? std::sqrt(5.0F / static_cast<float>(shape.positions() * shape.c))
                            : 0.2F;
    const float mean = parameter.initial.mean;
    std::vector<float> values(shape.size());
    for (float& value : values)
      value = mean > 0 ? mean * random.uniform(0.6F, 1.6F) : random.uniform(-reach, reach);
    if (parameter.role == Role::kMatrix) centre_filters(values, shape.positions() * shape.c);
    arrays[parameter.name] = {shape, std::move(values)};
  }
  return arrays;
}

void print_logits(const Model& model, Shape shape) {
  const Network network(model.spec);
  const std::unique_ptr<Device> device = open_device("cpu");
  ParameterStore store(network.parameters(), *device, DType::kF32);
  store.load(model.arrays);
  Graph graph(Mode::kInference, DType::kF32, &store);
  const Tensor images =
      graph.input(shape.with_channels(network.architecture().slices * network.inputs()), DType::kF32);
  const Tensor logits = Graph::expose(network(images).logits);
  Program program(graph, *device);

  std::vector<float> values(images.shape().size());
  if (std::fread(values.data(), sizeof(float), values.size(), stdin) != values.size())
    throw Error("the images are not {}", to_string(images.shape()));
  program.write(images, values);
  program.run();
  values = program.read(logits);
  std::fwrite(values.data(), sizeof(float), values.size(), stdout);
}

int run(const std::vector<std::string>& arguments) {
  const auto number = [&](int i) { return std::stoi(arguments.at(i)); };
  if (arguments.at(0) == "write") {
    const ModelSpec spec = named_spec(arguments.at(1));
    write_model(arguments.at(2), {spec, random_arrays(Network(spec).parameters())});
  } else if (arguments[0] == "forward") {
    print_logits(read_model(arguments.at(1)),
                 {.n = number(2), .h = number(4), .w = number(5), .d = number(3)});
  } else {
    return run_command(arguments);
  }
  return 0;
}

}  // namespace
}  // namespace gyrus

int main(int argc, char** argv) {
  try {
    return gyrus::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return dynamic_cast<const gyrus::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
