#include <cuda_fp16.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "diagnostics/profiling/step_costs.h"
#include "kernels/float16.h"
#include "nn/lowering.h"
#include "nn/models/dense_net.h"
#include "nn/models/resnet.h"
#include "nn/models/unet3d.h"
#include "nn/ops.h"
#include "tests/cuda/plans/described_h100.h"
#include "tests/kernels/support/device_checks.h"

// The CUDA back end's own choices of kernels, with every cuDNN plan built for an H100. Nothing is run.
namespace gyrus::testing {
namespace {

constexpr DType kPrecisions[] = {DType::kF32, DType::kBF16, DType::kF16};

// Every operand that goes to cuDNN will start on 16 bytes. Returns how many steps are cuDNN's.
int count_aligned_plans(const Program& program) {
  int count = 0;
  for (const Step& step : program.steps()) {
    if (!step.kernel.engine.starts_with("cudnn")) continue;
    ++count;
    for (const Operand& operand : to_call(*step.node).operands())
      EXPECT_EQ(operand.offset * size_of(operand.type) % cuda::kCudnnAlignment, 0) << step.node->op;
  }
  return count;
}

// The engines that normalise carry no notes, so nothing is known of them.
void expect_tensor_cores_unless_fp32(const Program& program, DType precision) {
  for (const Step& step : program.steps()) {
    if (!step.kernel.engine.starts_with("cudnn") || to_call(*step.node).has_norm()) continue;
    EXPECT_EQ(step.kernel.engine.ends_with("(tensor cores)"), precision != DType::kF32)
        << step.node->op << " of " << to_string(step.node->inputs[0].shape()) << ": " << step.kernel.engine;
  }
}

// Our own kernels would take some of the calls that a test means for cuDNN.
DeviceSettings cudnn_alone(bool deterministic = false) {
  DeviceSettings settings{.deterministic = deterministic};
  for (const std::string_view op :
       {op::Conv::kName, op::ConvDataGradient::kName, op::ConvWeightGradient::kName})
    settings.chosen.push_back({std::string(op), "cudnn"});
  return settings;
}

TEST(CudnnPlans, ExistForEveryOpCase) {
  DescribedH100 device;
  for (const DType precision : kPrecisions) {
    int plans = 0;
    for (const OpCase& op_case : op_cases()) {
      for (const Fusion fusion : {Fusion::kOn, Fusion::kOff})
        plans += count_aligned_plans(CaseRun(op_case, device, precision, fusion).program());
    }
    EXPECT_GT(plans, 100);
  }
}

TEST(CudnnPlans, ExistForEveryWorkload) {
  DescribedH100 device;
  for (const Workload& workload : workloads()) {
    for (const DType precision : kPrecisions) {
      WorkloadRun run(workload, device, precision, workload.gpu_batch);
      // In 16 bits, our own kernels take all of compact's convolutions.
      const bool is_all_ours = workload.name == "compact" && precision != DType::kF32;
      EXPECT_EQ(count_aligned_plans(run.step().program()) == 0, is_all_ours) << workload.name;
      expect_tensor_cores_unless_fp32(run.step().program(), precision);
    }
  }
}

template <class Net, class Config, class Output>
void expect_inference_plans(Device& device, const Config& config, Shape images, Output output_of) {
  for (const DType precision : kPrecisions) {
    ParameterList list;
    const Net net(list, config);
    const ParameterStore store(list, device, precision);
    Graph graph(Mode::kInference, precision, &store);
    Graph::expose(std::invoke(output_of, net(graph.input(images, precision))));
    EXPECT_GT(count_aligned_plans(Program(graph, device)), 5);
  }
}

TEST(CudnnPlans, ExistForInference) {
  DescribedH100 device;
  device.configure(cudnn_alone());
  expect_inference_plans<MultiScaleNet>(device, ResNetConfig(), {32, 176, 144, 3}, std::identity());
  for (const DenseNetConfig& config :
       {DenseNetConfig::compact(), DenseNetConfig::deepscan(), DenseNetConfig::deepscan_deep()})
    expect_inference_plans<DenseNet>(device, config, {8, 192, 192, 20}, &NetworkOutput::logits);
}

TEST(CudnnPlans, ExistForUNetsOfOtherShapes) {
  DescribedH100 device;
  const op::PerAxis<1> flat{1, 3, 3}, in_plane{1, 2, 2}, halved{2, 2, 2};
  const UNetConfig thick_slices{2, 3, {{32, {}, flat}, {64, in_plane, flat}, {128, in_plane}, {256, halved}}};
  const UNetConfig odd_channels{10, 30, {{12}, {20, halved}, {44, {2, 1, 2}}}};
  const UNetConfig large{4, 4, {{32}, {64, halved}, {128, halved}, {256, halved}, {320, halved}}};
  for (const auto& [config, images] :
       {std::pair(thick_slices, Shape{.n = 2, .h = 96, .w = 96, .c = 2, .d = 16}),
        {odd_channels, {.n = 3, .h = 22, .w = 20, .c = 10, .d = 12}},
        {large, {.n = 1, .h = 128, .w = 128, .c = 4, .d = 128}}}) {
    expect_inference_plans<UNet3d>(device, config, images, std::identity());
    for (const DType precision : kPrecisions) {
      ParameterList list;
      const UNet3d net(list, config);
      ParameterStore store(list, device, precision);
      TrainingStep step(store, [&, shape = images](Graph& graph, Tensor) {
        const Tensor logits = net(graph.input(shape, precision));
        return softmax_pixel_loss(logits, graph.input(logits.shape(), DType::kF32));
      });
      // Three for each convolution, but the first has no data gradient.
      EXPECT_EQ(count_aligned_plans(step.program()), 3 * (5 * std::ssize(config.levels) - 3) - 1);
      expect_tensor_cores_unless_fp32(step.program(), precision);
    }
  }
}

TEST(CudnnPlans, ExistForChannelsThatFillNoVector) {
  DescribedH100 device;
  device.configure(cudnn_alone());
  for (const DType precision : kPrecisions) {
    for (const int inputs : {3, 12, 15, 20}) {
      for (const int outputs : {8, 12}) {
        const OpCase op_case{
            "conv", [=](CaseRun& run) {
              const Tensor x = run.variable({4, 48, 40, inputs});
              run.differentiate(conv(x, run.variable({outputs, 3, 3, inputs}), {.padding = 1}));
            }};
        CaseRun run(op_case, device, precision, Fusion::kOff);
        EXPECT_EQ(count_aligned_plans(run.program()), 3);
        expect_tensor_cores_unless_fp32(run.program(), precision);
      }
    }
  }
}

TEST(CudnnPlans, TakeTheWholeEpilogueOfInference) {
  DescribedH100 device;
  const OpCase& op_case = *std::ranges::find(op_cases(), "fused_inference", &OpCase::name);
  for (const DType precision : kPrecisions) {
    CaseRun run(op_case, device, precision, Fusion::kOn);
    const Node& last = *run.program().steps().back().node;
    EXPECT_TRUE(last.is<op::Conv>() && last.fused.bias && last.fused.addend && last.fused.has_activation())
        << name_of(precision);
  }
}

TEST(CudnnPlans, NormaliseInFp16Alone) {
  DescribedH100 device;
  device.configure(cudnn_alone());
  for (const DType precision : kPrecisions) {
    WorkloadRun run(find_workload("resnet50"), device, precision, 32);
    int normalised = 0, measured = 0, gradients = 0;
    for (const Step& step : run.step().program().steps()) {
      const Node& node = *step.node;
      if (node.fused.input_moments) ++(node.is<op::Conv>() ? normalised : gradients);
      if (node.fused.output_moments) ++measured;
    }
    // All but the 7x7 stem are measured, and the last two of each of the 16 blocks normalise their input.
    const bool fuses = precision == DType::kF16;
    EXPECT_GE(measured, fuses ? 52 : 0);
    EXPECT_GE(normalised, fuses ? 32 : 0);
    EXPECT_EQ(gradients, fuses ? 32 : 0);
    EXPECT_EQ(measured + normalised > 0, fuses);
  }
}

TEST(CudnnPlans, DoNotNormaliseInADeterministicRun) {
  DescribedH100 device;
  device.configure({.deterministic = true});
  WorkloadRun run(find_workload("multiscale"), device, DType::kF16, 4);
  EXPECT_GT(count_aligned_plans(run.step().program()), 0);
  for (const Step& step : run.step().program().steps())
    EXPECT_FALSE(step.kernel.engine.starts_with("cudnn") && to_call(*step.node).has_norm()) << step.node->op;
}

// Also prints what fusion saves in each workload, as planned for an H100.
TEST(CudnnPlans, FusionSavesTrafficAndMemory) {
  DescribedH100 device;
  fmt::print(
      "| Workload | Batch | Precision | Launches | GB moved | Memory, MB |\n|---|---|---|---|---|---|\n");
  for (const Workload& workload : workloads()) {
    for (const DType precision : {DType::kBF16, DType::kF16}) {
      const auto plan = [&](Fusion fusion) {
        WorkloadRun run(workload, device, precision, workload.gpu_batch, fusion);
        return std::pair(totals_of(run.step().program()), run.step().peak_bytes());
      };
      const auto [plain, plain_peak] = plan(Fusion::kOff);
      const auto [fused, fused_peak] = plan(Fusion::kOn);
      fmt::print("| `{}` | {} | {} | {} → {} | {:.1f} → {:.1f} | {} → {} |\n", workload.name,
                 workload.gpu_batch, name_of(precision), plain.launches, fused.launches, plain.bytes / 1e9,
                 fused.bytes / 1e9, plain_peak / 1000000, fused_peak / 1000000);
      EXPECT_LT(fused.bytes, plain.bytes) << workload.name;
      if (workload.name == "compact") {
        EXPECT_LE(fused.bytes, 10e9);
      }
      EXPECT_LT(fused_peak, plain_peak) << workload.name;
    }
  }
}

TEST(CudnnPlans, AreRefusedForMisalignedViewsAndImpossibleShapes) {
  DescribedH100 device;
  device.configure(cudnn_alone());
  const auto convolution = [](int offset, int output_side) {
    return Call{op::Conv::kName,
                op::Conv{{.padding = 1}},
                {{DType::kBF16, {2, 16, 16, 32}, 64, offset}, {DType::kBF16, {16, 3, 3, 32}, 32}},
                {{DType::kBF16, {2, output_side, output_side, 16}, 16}}};
  };
  EXPECT_TRUE(device.supports(convolution(8, 16)));
  EXPECT_FALSE(device.supports(convolution(12, 16)));
  EXPECT_FALSE(device.supports(convolution(8, 20)));
  EXPECT_THROW(device.prepare(convolution(8, 20)), cuda::NoEngine);
}

TEST(CudnnPlans, ExistWithoutAtomicsWhenDeterministic) {
  DescribedH100 usual, strict;
  usual.configure(cudnn_alone());
  strict.configure(cudnn_alone(true));
  for (const DType precision : kPrecisions) {
    for (const char* name : {"multiscale", "compact"})
      EXPECT_GT(count_aligned_plans(WorkloadRun(find_workload(name), strict, precision, 32).step().program()),
                15);
  }
  // cuDNN's first choice for this one adds with atomics.
  const Call stem{op::ConvDataGradient::kName,
                  op::ConvDataGradient{{.stride = 2, .padding = 3}},
                  {{DType::kF32, {32, 112, 112, 64}, 64}, {DType::kF32, {64, 7, 7, 3}, 3}},
                  {{DType::kF32, {32, 224, 224, 3}, 3}}};
  EXPECT_NE(strict.prepare(stem).engine, usual.prepare(stem).engine);
}

TEST(CudnnPlans, EveryOpOfTheCpuHasAKernel) {
  ASSERT_FALSE(cpu::Kernels::all().empty());
  for (const auto& on_cpu : cpu::Kernels::all()) {
    EXPECT_TRUE(std::ranges::any_of(cuda::Kernels::all(), [&](const auto& on_gpu) {
      return on_gpu.op == on_cpu.op;
    })) << on_cpu.op;
  }
}

TEST(Float16, ConvertsAsCudaDoes) {
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const auto half = static_cast<std::uint16_t>(bits);
    const float value = __half2float(std::bit_cast<__half_raw>(half));
    const auto ours = static_cast<float>(std::bit_cast<Float16>(half));
    ASSERT_TRUE(std::isnan(value) ? std::isnan(ours) : ours == value) << bits;
    // Each value, and the floats round the tie that follows it.
    const float step = std::ldexp(1.0F, std::max(bits >> 10 & 31, 1) - 25);
    const float tie = value + std::copysign(step / 2, value);
    for (const float wide :
         {value, tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie), 3 * value}) {
      const bool same = std::bit_cast<std::uint16_t>(Float16(wide)) == __half_raw(__float2half_rn(wide)).x;
      ASSERT_TRUE(std::isnan(wide) ? std::isnan(static_cast<float>(Float16(wide))) : same) << wide;
    }
  }
}

}  // namespace
}  // namespace gyrus::testing
