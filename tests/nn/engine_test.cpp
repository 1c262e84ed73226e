#include <gmock/gmock.h>

#include <algorithm>

#include "diagnostics/checks/op_case.h"
#include "diagnostics/workloads.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/vectors.h"
#include "nn/models/dense_net.h"
#include "nn/models/resnet.h"
#include "nn/models/unet3d.h"
#include "nn/passes.h"

namespace gyrus {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

TEST(Graph, ShapeErrorsNameTheOpAndBothShapes) {
  Graph graph(Mode::kTraining, DType::kF32);
  const Tensor x = graph.input({2, 8, 8, 3}, DType::kF32), weights = graph.input({4, 3, 3, 5}, DType::kF32);
  EXPECT_THAT([&] { conv(x, weights, {}); },
              ThrowsMessage<Error>(
                  AllOf(HasSubstr("conv.fwd"), HasSubstr("(2, 8, 8, 3)"), HasSubstr("(4, 3, 3, 5)"))));
  EXPECT_THAT([&] { x + weights; }, ThrowsMessage<Error>(HasSubstr("add")));
}

TEST(Graph, AnOpWithoutAGradientRuleStopsNothingInSilence) {
  Graph graph(Mode::kTraining, DType::kF32);
  const Tensor x = graph.input({1, 2, 2, 4}, DType::kF32), y = x + x;
  graph.nodes().back().rules.gradient = {};
  const Seed seed{y, graph.input(y.shape(), DType::kF32)};
  EXPECT_TRUE(differentiate(graph, {&seed, 1}).empty());
  x.value().is_trainable = true;
  EXPECT_THAT([&] { differentiate(graph, {&seed, 1}); },
              ThrowsMessage<Error>(HasSubstr("add has no gradient rule")));
}

// Random graphs of the ops that passes and the memory plan rearrange most, with many shared tensors.
void record_random_graph(CaseRun& run, std::uint64_t seed) {
  Random random(seed);
  const Shape shape{2, 5, 4, 8};
  const Tensor input = run.variable(shape);
  std::vector<Tensor> tensors{input + input};
  const auto pick = [&] { return tensors[random.below(std::ssize(tensors))]; };
  const auto normalised = [&](Tensor x) {
    const Tensor moments = batch_moments(x, 1), gamma = run.fp32_variable(vector_shape(x.shape().c));
    return normalise(x, moments, gamma, run.fp32_variable(gamma.shape()));
  };
  for (int i = 0; i < 12; ++i) {
    const Tensor a = tensors.back(), b = pick();  // each builds on the last, so every variable has a gradient
    const std::function<Tensor()> choices[] = {
        [&] { return a + b; },
        [&] { return relu(b + normalised(a)); },
        [&] { return relu(normalised(a)); },
        [&] { return normalised(conv(a, run.variable({8, 1, 1, 8}), {})); },
        [&] {
          return normalised(
              conv(relu(normalised(concat(b, a))), run.variable({8, 3, 3, 16}), {.padding = 1}));
        },
        [&] {
          Tensor block = a;
          for (int unit = 0; unit < 2; ++unit) {
            const Tensor y = relu(normalised(block));
            block =
                concat(block, conv(y, run.variable({4, 3, 3, y.shape().c}), {.dilation = 2, .padding = 2}));
          }
          return slice_channels(normalised(block), 8, 8);
        },
        [&] { return slice_channels(concat(concat(a, b), a), static_cast<int>(random.below(17)), 8) + a; },
    };
    tensors.push_back(choices[random.below(std::ssize(choices))]());
  }
  run.differentiate(tensors.back() + pick());
}

TEST(Passes, KeepTheResultsOfRandomGraphs) {
  const auto device = cpu::open_device();
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const OpCase random_case{"random", [=](CaseRun& run) { record_random_graph(run, seed); }};
    // Some gradients are zero but for rounding, so all results are compared as one.
    const auto all_results = [&](Fusion fusion) {
      std::vector<float> all;
      for (const auto& result : CaseRun(random_case, *device, DType::kF32, fusion).run()) {
        all.insert(all.end(), result.begin(), result.end());
      }
      return all;
    };
    EXPECT_LT(relative_error(all_results(Fusion::kOn), all_results(Fusion::kOff)), 1e-4) << "seed " << seed;
  }
}

TEST(Passes, TellApartTheGradientsOfTwoConvolutionsOfOneInput) {
  const auto device = cpu::open_device();
  // The sum is not exposed, so the second convolution is dead although its weight gradient is not.
  const OpCase op_case{
      "two convolutions", [](CaseRun& run) {
        const Tensor x = run.variable({2, 5, 4, 16}), first = run.variable({8, 3, 3, 16}),
                     second = run.variable({8, 1, 1, 16});
        const Tensor gated = relu(conv(x, first, {.padding = 1})), sum = gated + conv(x, second, {});
        const Tensor dsum =
            run.constant(sum.shape(), DType::kF32, [](Random& random) { return random.normal(); });
        run.differentiate(
            Loss{run.constant(vector_shape(1), DType::kF32, [](Random&) { return 1.0F; }), {{sum, dsum}}});
      }};
  EXPECT_LT(relative_error(CaseRun(op_case, *device, DType::kF32, Fusion::kOn).run(),
                           CaseRun(op_case, *device, DType::kF32, Fusion::kOff).run()),
            1e-5);
}

TEST(Passes, RecomputeCheapTensorsForTheSameBitsInLessMemory) {
  const auto device = cpu::open_device();
  const auto run = [&](std::size_t smallest_bytes) {
    ParameterList list;
    const MultiScaleNet net(list, {.width = 8});
    ParameterStore store(list, *device, DType::kF32);
    store.load(list.initial_values(1));
    const Adam adam(store);
    Graph graph(Mode::kTraining, DType::kF32, &store);
    const Tensor images = graph.input({4, 64, 48, 3}, DType::kF32), logits = net(images);
    adam.minimise(pixel_loss(logits, graph.input(logits.shape(), DType::kF32)));
    fuse(graph, *device, smallest_bytes);

    Program program(graph, *device, Fusion::kOff);
    std::vector<float> values(images.shape().size());
    std::ranges::generate(values, [random = Random(2)]() mutable { return random.normal(); });
    program.write(images, values);
    program.run();
    return std::pair(program.arena_bytes(), adam.gradients().at("conv1/weights").values);
  };
  const auto [kept_bytes, kept] = run(SIZE_MAX);
  const auto [remade_bytes, remade] = run(0);
  EXPECT_LT(remade_bytes, kept_bytes * 3 / 4);
  EXPECT_GT(std::ranges::max(kept), 0);
  EXPECT_EQ(remade, kept);
}

TEST(Passes, NeverSendOneDnnToItsReferenceKernels) {
  const auto device = cpu::open_device();
  for (const Workload& workload : workloads()) {
    WorkloadRun run(workload, *device, DType::kF32, 2);
    for (const Step& step : run.step().program().steps())
      EXPECT_THAT(step.kernel.engine, Not(HasSubstr("ref"))) << workload.name;
  }
}

std::size_t count_of(std::string_view op, std::span<const Step> steps) {
  return std::ranges::count(steps, op, [](const Step& step) { return step.node->op; });
}

TEST(Passes, LeaveNoSeparateReluOrConcatenation) {
  const auto device = cpu::open_device();
  for (const char* name : {"multiscale", "compact"}) {
    WorkloadRun run(find_workload(name), *device, DType::kF32, 2);
    for (const std::string_view op : {op::Relu::kName, op::ReluGradient::kName, op::Concat::kName}) {
      EXPECT_EQ(count_of(op, run.step().program().steps()), 0) << name << ": " << op;
    }
  }
}

double dense_arena_bytes(int units, Padding padding, Fusion fusion) {
  ParameterList list;
  const DenseNet net(list, {4, 4, {4}, 16, {1}, units, 4, 3, padding});
  const auto device = cpu::open_device();
  ParameterStore store(list, *device, DType::kF32);
  const Objective objective = [&](Graph& graph, Tensor) {
    const Tensor logits = net(graph.input({64, 128, 128, 20}, DType::kF32)).logits;
    return pixel_loss(logits, graph.input(logits.shape(), DType::kF32));
  };
  return static_cast<double>(TrainingStep(store, objective, fusion).program().arena_bytes());
}

TEST(Passes, FuseAUNetsNormalisationsInBothPrecisions) {
  const auto device = cpu::open_device();
  for (const DType precision : {DType::kF32, device->default_precision()}) {
    WorkloadRun run(find_workload("unet3d"), *device, precision, 2);
    const std::span<const Step> steps = run.step().program().steps();
    for (const std::string_view op :
         {op::Relu::kName, op::ReluGradient::kName, op::Concat::kName, op::Slice::kName, op::Add::kName})
      EXPECT_EQ(count_of(op, steps), 0) << op;
    if (precision == DType::kBF16 && cpu::has_matrix_tiles()) continue;  // oneDNN takes the wide layers
    EXPECT_EQ(count_of(op::NormStatistics::kName, steps), 0);
    EXPECT_EQ(count_of(op::Norm::kName, steps), 6);  // of 14: the skips, and the inputs of the upsampling
  }
}

TEST(UNet, RefusesLevelsAndImagesThatDoNotFit) {
  ParameterList list;
  EXPECT_THROW(UNet3d(list, {1, 2, {}}), Error);
  EXPECT_THROW(UNet3d(list, {1, 2, {{4}, {8, {3, 1, 1}}}}), Error);
  EXPECT_THROW(UNet3d(list, {1, 2, {{4, {2, 2, 2}}}}), Error);

  const UNet3d net(list, {1, 2, {{4}, {8, {1, 2, 2}}, {8, {2, 2, 1}}}});
  const auto device = cpu::open_device();
  const ParameterStore store(list, *device, DType::kF32);
  Graph graph(Mode::kInference, DType::kF32, &store);
  const Shape fitting{.n = 1, .h = 4, .w = 6, .c = 1, .d = 2};
  EXPECT_EQ(net(graph.input(fitting, DType::kF32)).shape(), fitting.with_channels(2));
  EXPECT_THROW(net(graph.input(fitting.with_plane(6, 6), DType::kF32)), Error);
}

TEST(MemoryPlan, DenseBlockGrowsLinearlyWithDepth) {
  for (const Padding padding : {Padding::kZeros, Padding::kReplicate}) {
    // Doubling the depth doubles a linear cost and quadruples a quadratic one.
    EXPECT_LT(dense_arena_bytes(48, padding, Fusion::kOn) / dense_arena_bytes(24, padding, Fusion::kOn),
              2.05);
    EXPECT_GT(dense_arena_bytes(48, padding, Fusion::kOff) / dense_arena_bytes(24, padding, Fusion::kOff), 3);
  }
}

}  // namespace
}  // namespace gyrus
