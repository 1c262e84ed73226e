// Narrow networks against PyTorch in float64. tests/fixtures/parity/make.py makes the expected values.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/files.h"
#include "kernels/open_device.h"
#include "nn/models/dense_net.h"
#include "nn/models/resnet.h"
#include "nn/models/unet3d.h"
#include "optim/training_step.h"
#include "weights/safetensors.h"

namespace gyrus {
namespace {

constexpr int kSteps = 10;
constexpr float kRate = 1e-3F;

// Shares of the largest expected value in the same array.
constexpr double kOutputTolerance = 2e-5, kGradientTolerance = 1e-4, kRounding = 1e-5;
// Adam moves every weight by about the rate in a step, whatever its size, so this is a share of that move.
constexpr double kWeightTolerance = 1e-3 * kSteps * kRate;
constexpr double kZero = 1e-12;  // what float64 leaves of a gradient that is zero

using Outputs = std::vector<Tensor>;
using Network = std::function<Outputs(Tensor images)>;

struct Case {
  std::string name;
  std::function<Network(ParameterList&)> declare;
  std::function<Loss(const Outputs&, Tensor labels)> loss;
  DType label_type = DType::kF32;

  friend void PrintTo(const Case& test, std::ostream* stream) { *stream << test.name; }
};

template <class Net, class... Arguments>
auto resnet(ResNetConfig config, Arguments... arguments) {
  return [=](ParameterList& list) -> Network {
    return [net = Net(list, config, arguments...)](Tensor images) { return Outputs{net(images)}; };
  };
}

auto dense(const DenseNetConfig& config, bool with_flips) {
  return [=](ParameterList& list) -> Network {
    return [with_flips, net = DenseNet(list, config)](Tensor images) {
      const NetworkOutput output = net(images);
      return with_flips ? Outputs{output.logits, output.flip_logits} : Outputs{output.logits};
    };
  };
}

// Its first level is for thick slices.
Network unet(ParameterList& list) {
  const UNetConfig config{.inputs = 2,
                          .outputs = 3,
                          .levels = {{.width = 3, .kernel = {1, 3, 3}},
                                     {.width = 4, .stride = {1, 2, 2}},
                                     {.width = 6, .stride = {2, 2, 2}}}};
  return [net = UNet3d(list, config)](Tensor images) { return Outputs{net(images)}; };
}

std::vector<Case> cases() {
  const auto pixel = [](const Outputs& out, Tensor labels) { return pixel_loss(out[0], labels); };
  const auto dice = [](const Outputs& out, Tensor labels) {
    return pixel_loss(out[0], labels, {.dice_weight = 1});
  };
  const auto mil = [](const Outputs& out, Tensor top_k) { return mil_loss(out[0], top_k, {.pool = 3}); };
  const auto doubt = [](const Outputs& out, Tensor labels) {
    return uncertainty_loss(out[0], out[1], labels);
  };
  const auto softmax = [](const Outputs& out, Tensor labels) {
    return softmax_pixel_loss(out[0], labels, {.dice_weight = 1});
  };
  using enum ResNetVariant;
  return {
      {"multiscale_keras_pixel", resnet<MultiScaleNet>({kKerasOld, 3, 4, {2, 2, 2}}), pixel},
      {"multiscale_torch_pixel", resnet<MultiScaleNet>({kTorch, 3, 4, {2, 1, 2}}), pixel},
      {"multiscale_keras_mil", resnet<MultiScaleNet>({kKerasNew, 3, 4, {1, 1, 2}}), mil, DType::kI32},
      {"classifier", resnet<ResNetClassifier>({kKerasOld, 3, 2, {1, 2, 1, 2}}, 1), pixel},
      {"dense_zeros_dice", dense({4, 4, {8}, 4, {1, 2, 4}, 2, 8, 3, Padding::kZeros}, false), dice},
      {"dense_replicate_uncertainty", dense({4, 3, {5, 8}, 3, {1, 2}, 2, 6, 5, Padding::kReplicate}, true),
       doubt},
      {"unet3d", unet, softmax},
  };
}

double largest(const std::vector<float>& values) {
  return std::max(std::ranges::max(values), -std::ranges::min(values));
}

class Parity : public ::testing::TestWithParam<std::tuple<Case, Fusion, std::string>> {
 protected:
  void SetUp() override {
    try {
      device = open_device(std::get<std::string>(GetParam()));
    } catch (const Error& error) {
      if (std::get<std::string>(GetParam()) == "cpu") throw;
      GTEST_SKIP() << error.what();
    }
    const std::string path = "tests/fixtures/parity/" + test.name + ".safetensors";
    fixture = parse_safetensors(path, read_file(path, 300'000));
  }

  const std::vector<float>& expected(const std::string& name) const { return fixture.at(name).values; }

  Tensor input(Graph& graph, const std::string& name, DType type = DType::kF32) const {
    const std::vector<int> axes(fixture.at(name).axes.begin(), fixture.at(name).axes.end());
    if (axes.size() == 5)
      return graph.input({.n = axes[0], .h = axes[2], .w = axes[3], .c = axes[4], .d = axes[1]}, type);
    return graph.input({axes.at(0), axes.at(1), axes.at(2), axes.at(3)}, type);
  }

  void expect_within(double bound, const std::string& name, const std::vector<float>& actual) const {
    const std::vector<float>& wanted = expected(name);
    ASSERT_EQ(actual.size(), wanted.size()) << name;
    for (std::size_t i = 0; i < actual.size(); ++i)
      ASSERT_NEAR(actual[i], wanted[i], bound) << name << " at " << i;
  }

  void expect_close(double share, const std::string& name, const std::vector<float>& actual) const {
    expect_within(share * largest(expected(name)), name, actual);
  }

  void expect_outputs(const std::string& stage, Program& program, const Outputs& outputs) const {
    for (std::size_t i = 0; i < outputs.size(); ++i)
      expect_close(kOutputTolerance, fmt::format("{}/{}", stage, i), program.read(outputs[i]));
  }

  void expect_gradients(const Arrays& gradients) const {
    double scale = 0;
    for (const auto& [name, gradient] : gradients)
      scale = std::max(scale, largest(expected("gradient/" + name)));
    for (const auto& [name, gradient] : gradients) {
      if (largest(expected("gradient/" + name)) < kZero) {  // zero in truth, so it may be only noise
        expect_within(kRounding * scale, "gradient/" + name, gradient.values);
      } else {
        expect_close(kGradientTolerance, "gradient/" + name, gradient.values);
      }
    }
  }

  // Adam's first step is the rate times g / |g|. The rare weight whose g is hardly above the rounding error
  // of its array's gradients is allowed what that error does to this step.
  void expect_trained(const std::string& name, const std::vector<float>& actual) const {
    const std::vector<float>&wanted = expected("final/" + name), &gradient = expected("gradient/" + name);
    const double rounding = kRounding * largest(gradient);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const double size = std::abs(gradient[i]);
      const double doubt = size < kZero ? 0 : std::min(1.0, rounding / size);
      ASSERT_NEAR(actual[i], wanted.at(i), kWeightTolerance + kRate * doubt)
          << "final/" << name << " at " << i;
    }
  }

  // A constant that normalisation takes away again, such as a bias in front of it, has a gradient of zero.
  // fp32 computes rounding noise for it, which Adam magnifies into a drift that has no right value. So each
  // bias and beta is put back for as long as its gradient in float64 has been zero.
  void restore_idle(ParameterStore& store, int steps_done) const {
    Arrays arrays = store.save();
    for (auto& [name, array] : arrays) {
      if (!fixture.contains("idle_steps/" + name)) continue;
      for (std::size_t i = 0; i < array.values.size(); ++i) {
        if (steps_done <= expected("idle_steps/" + name)[i]) array.values[i] = expected("initial/" + name)[i];
      }
    }
    store.load(arrays);
  }

  void train(ParameterStore& store, const Network& network) const {
    Tensor images, labels;
    Outputs outputs;
    const Objective objective = [&](Graph& graph, Tensor) {
      images = input(graph, "images");
      labels = input(graph, "labels", test.label_type);
      outputs = network(images);
      std::ranges::for_each(outputs, Graph::expose);
      return test.loss(outputs, labels);
    };
    TrainingStep step(store, objective, fusion);
    step.adam().set_schedule({.peak_rate = kRate});
    step.program().write(images, expected("images"));
    step.program().write(labels, expected("labels"));
    for (int index = 0; index < kSteps; ++index) {
      step.run();
      if (index == 0) {
        expect_outputs("training", step.program(), outputs);
        expect_gradients(step.adam().gradients());
      }
      restore_idle(store, index + 1);
    }
    const op::StepState state = step.adam().read_state();
    expect_close(kOutputTolerance, "losses", {state.losses, state.losses + kSteps});
  }

  void infer(const ParameterStore& store, const Network& network) const {
    Graph graph(Mode::kInference, DType::kF32, &store);
    const Tensor images = input(graph, "images");
    const Outputs outputs = network(images);
    std::ranges::for_each(outputs, Graph::expose);
    Program program(graph, *device, fusion);
    program.write(images, expected("images"));
    program.run();
    expect_outputs("inference", program, outputs);
  }

  const Case& test = std::get<Case>(GetParam());
  Fusion fusion = std::get<Fusion>(GetParam());
  std::unique_ptr<Device> device;
  StoredArrays fixture;
};

TEST_P(Parity, TenAdamStepsAgreeWithPyTorch) {
  ParameterList list;
  const Network network = test.declare(list);
  Arrays initial;
  for (const Parameter& parameter : list.all())
    initial[parameter.name] = {parameter.shape, expected("initial/" + parameter.name)};
  ASSERT_EQ(std::ssize(initial), std::ranges::count_if(fixture, [](const auto& entry) {
              return entry.first.starts_with("initial/");
            }));
  ParameterStore store(list, *device, DType::kF32);
  store.load(initial);

  train(store, network);
  const Arrays trained = store.save();
  for (const Parameter& parameter : list.all()) {
    const std::vector<float>& values = trained.at(parameter.name).values;
    if (parameter.role == Role::kStatistic) {
      expect_close(kGradientTolerance, "final/" + parameter.name, values);
    } else {
      expect_trained(parameter.name, values);
    }
  }
  infer(store, network);
}

std::string case_name(const ::testing::TestParamInfo<Parity::ParamType>& run) {
  const auto& [test, fusion, device] = run.param;
  return fmt::format("{}_{}_{}", test.name, fusion == Fusion::kOn ? "fused" : "plain", device);
}

INSTANTIATE_TEST_SUITE_P(Networks, Parity,
                         ::testing::Combine(::testing::ValuesIn(cases()),
                                            ::testing::Values(Fusion::kOn, Fusion::kOff),
                                            ::testing::Values(std::string("cpu"), std::string("cuda"))),
                         case_name);

std::int64_t parameter_count(const std::function<Network(ParameterList&)>& declare) {
  ParameterList list;
  declare(list);
  return list.trainable_count();
}

TEST(FullSize, ParameterCounts) {
  EXPECT_EQ(parameter_count(resnet<MultiScaleNet>({})), 8'560'384);
  EXPECT_EQ(parameter_count(dense(DenseNetConfig::compact(), true)), 155'270);
  EXPECT_EQ(parameter_count(dense(DenseNetConfig::deepscan(), true)), 6'077'738);
  EXPECT_EQ(parameter_count(dense(DenseNetConfig::deepscan_deep(), true)), 15'484'618);
  // Those of Keras's ResNet50 and of Hugging Face's.
  EXPECT_EQ(parameter_count(resnet<ResNetClassifier>({}, 1000)), 25'583'592);
  EXPECT_EQ(parameter_count(resnet<ResNetClassifier>({ResNetVariant::kTorch}, 1000)), 25'557'032);
}

}  // namespace
}  // namespace gyrus
