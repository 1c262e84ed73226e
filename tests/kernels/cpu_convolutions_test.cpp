// Our convolutions against oneDNN's, and against their definition. CTest runs these once more for each
// narrower instruction set.
#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <set>

#include "diagnostics/checks/against_cpu.h"
#include "diagnostics/profiling/call_check.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/vectors.h"
#include "nn/ops.h"
#include "tests/kernels/support/device_checks.h"
#include "tests/kernels/support/host_device.h"

namespace gyrus {
namespace {

using Results = std::vector<std::vector<float>>;

// Runs a case with one implementation for its convolutions, wherever that takes them.
Results run_with(const std::string& name, const OpCase& op_case, Fusion fusion, int threads) {
  const int threads_before = omp_get_max_threads();
  cpu::set_threads(threads);
  const auto device = cpu::open_device();
  DeviceSettings settings;
  for (const std::string_view op :
       {op::Conv::kName, op::ConvDataGradient::kName, op::ConvWeightGradient::kName})
    settings.chosen.push_back({std::string(op), name});
  device->configure(settings);

  CaseRun run(op_case, *device, DType::kF32, fusion);
  const auto is_chosen = [&](const Step& step) { return step.kernel.engine.starts_with(name); };
  EXPECT_GE(std::ranges::count_if(run.program().steps(), is_chosen), 2) << name << ": " << op_case.name;
  Results results = run.run();
  cpu::set_threads(threads_before);
  return results;
}

// With each thing that fusion attaches: a norm before, and after it statistics or an epilogue.
// The weights are the last variable.
OpCase convolution_case(Shape x, Shape weights, op::ConvGeometry geometry, int variant) {
  const auto record = [=](CaseRun& run) {
    const Tensor input = run.variable(x);
    Tensor source = input + input;
    if (variant % 2 == 0) {
      const Tensor gamma = run.fp32_variable(vector_shape(x.c));
      source = relu(normalise(source, batch_moments(source, 1e-3F), gamma, run.fp32_variable(gamma.shape())));
    } else {
      run.differentiate(source + input);  // so that the data gradient accumulates
    }
    const Shape output = geometry.output(x, weights);
    if (variant % 3 == 0) {
      const Tensor y = conv(source, run.variable(weights), geometry);
      run.compare(batch_moments(y, 1e-3F));
      return run.differentiate(y);
    }
    const Tensor bias = run.fp32_variable(vector_shape(weights.n)), addend = run.variable(output);
    run.differentiate(add_bias(conv(source, run.variable(weights), geometry), bias) + addend);
  };
  return {
      fmt::format("{} by {}, {}, variant {}", to_string(x), to_string(weights), to_string(geometry), variant),
      record};
}

void expect_right_on_any_threads(const std::string& name, const OpCase& op_case, int other_threads,
                                 bool is_all_ours) {
  const Results results = run_with(name, op_case, Fusion::kOn, 2);
  EXPECT_LT(relative_error(results, run_with("onednn", op_case, Fusion::kOff, 2)), tolerance(DType::kF32))
      << op_case.name;
  const Results again = run_with(name, op_case, Fusion::kOn, other_threads);
  // Some data gradients are left to oneDNN, which promises nothing about threads.
  EXPECT_TRUE(is_all_ours ? results == again : results[0] == again[0] && results.back() == again.back())
      << op_case.name;
}

int between(Random& random, int low, int high) {
  return low + static_cast<int>(random.below(high - low + 1));
}

TEST(CpuConvolutions, WinogradIsRightOnAnyNumberOfThreads) {
  for (int seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const int channels = seed < 6 ? 16 * between(random, 1, 6) : between(random, 12, 70);
    const Shape x{between(random, 2, 5), between(random, 13, 41), between(random, 13, 41), channels};
    const Shape weights{seed < 6 ? 16 * between(random, 1, 6) : between(random, 16, 70), 3, 3, x.c};
    expect_right_on_any_threads("winograd",
                                convolution_case(x, weights, {.padding = between(random, 0, 2)}, seed),
                                1 + seed % 3 * 2, true);
  }
}

TEST(CpuConvolutions, PackedIsRightOnAnyNumberOfThreads) {
  for (int seed = 0; seed < 36; ++seed) {
    Random random(seed);
    const int size = seed % 12 < 6 ? 1 : between(random, 2, 4), most = seed < 12 && size == 1 ? 600 : 70;
    const Shape x{between(random, 1, 3), between(random, 7, most > 70 ? 15 : 60), between(random, 7, 40),
                  between(random, 8, most)};
    const Shape weights{between(random, 1, most), size, size, x.c};
    const op::ConvGeometry geometry{between(random, 1, 2), between(random, 1, 2),
                                    between(random, 0, size - 1)};
    expect_right_on_any_threads("packed", convolution_case(x, weights, geometry, seed), 1 + seed % 3 * 2,
                                size == 1);
  }
}

// Each call of a case, on the data that the calls before it leave, against its definition in double
// precision. Returns the implementations that ran.
std::set<std::string> expect_each_call_right(const OpCase& op_case, DType precision) {
  const auto device = cpu::open_device();
  CaseRun run(op_case, *device, precision, Fusion::kOn);
  run.run();
  Stepper stepper(run.program());
  std::set<std::string> names;
  for (std::size_t step = 0; step < run.program().steps().size(); ++step) {
    IsolatedCall call = stepper.isolate(step);
    const Kernel& kernel = run.program().steps()[step].kernel;
    const std::string& name = *names.insert(implementation_of(kernel)).first;
    // Rounding to bf16 moves the largest value by up to 2^-8 of itself. A normalised input is rounded too,
    // and Winograd's transforms round both factors and magnify that.
    const bool is_winograd = name == "bands" || name == "slabs";
    const double limit = precision == DType::kF32 ? tolerance(precision) : is_winograd ? 0x1p-6 : 0x1p-7;
    const Verdict verdict = CallCheck(call).judge(kernel);
    EXPECT_LT(verdict.error, limit) << op_case.name << ": " << call.node().op << " by " << name;
    EXPECT_FALSE(verdict.strayed) << op_case.name << ": " << call.node().op << " by " << name;
  }
  return names;
}

Results on_threads(const OpCase& op_case, DType precision, int threads) {
  const int threads_before = omp_get_max_threads();
  cpu::set_threads(threads);
  const auto device = cpu::open_device();
  Results results = CaseRun(op_case, *device, precision, Fusion::kOn).run();
  cpu::set_threads(threads_before);
  return results;
}

TEST(CpuConvolutions, BandsAreRightOnAnyNumberOfThreads) {
  if (!cpu::has_bf16_instructions()) GTEST_SKIP() << "this processor has no bf16 instructions";
  for (int seed = 0; seed < 48; ++seed) {
    Random random(seed);
    const int most = seed % 8 == 7 ? 230 : 70, side = most > 70 ? 12 : 45, depth_taps = seed % 4 == 1 ? 3 : 1;
    const op::PerAxis<1> dilation(1, between(random, 1, seed % 2 * 7 + 1),
                                  between(random, 1, seed % 2 * 7 + 1));
    const op::PerAxis<0> padding(between(random, 0, depth_taps - 1), between(random, 0, 2 * dilation.h),
                                 between(random, 0, 2 * dilation.w));
    const Shape x{between(random, 1, 3), 2 * dilation.h + between(random, 2, side),
                  2 * dilation.w + between(random, 2, side), between(random, 1, most),
                  depth_taps + seed % 3 / 2};
    const Shape weights{between(random, 1, seed % 5 == 0 ? 8 : most), 3, 3, x.c, depth_taps};
    const OpCase op_case = convolution_case(x, weights, {.dilation = dilation, .padding = padding}, seed / 2);
    const std::set<std::string> names = expect_each_call_right(op_case, DType::kBF16);
    EXPECT_TRUE(x.d > 1 || names.contains("bands")) << op_case.name;  // other kernels take most volumes
    EXPECT_TRUE(on_threads(op_case, DType::kBF16, 2) == on_threads(op_case, DType::kBF16, 1 + seed % 3 * 2))
        << op_case.name;
  }
}

// A U-Net's layer, with instance norm and leaky ReLU before it, and its statistics after it.
OpCase unet_layer_case(Shape x, Shape weights, op::ConvGeometry geometry, bool has_skip) {
  const auto record = [=](CaseRun& run) {
    const Tensor input = run.variable(x), gamma = run.fp32_variable(vector_shape(x.c));
    const Tensor source =
        leaky_relu(normalise(input, instance_moments(input, 1e-3F), gamma, run.fp32_variable(gamma.shape())));
    const Tensor y = conv(source, run.variable(weights), geometry);
    run.compare(instance_moments(y, 1e-3F));
    run.differentiate(y);
    if (has_skip) run.differentiate(concat(input + input, source) + run.variable(x.with_channels(2 * x.c)));
  };
  return {fmt::format("{} by {}, {}, in a U-Net", to_string(x), to_string(weights), to_string(geometry)),
          record};
}

TEST(CpuConvolutions, SlabsAreRightOnAnyNumberOfThreads) {
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const auto taps = [&] { return seed % 3 != 0 || random.below(2) == 0 ? 3 : 1; };
    const auto stride = [&] { return seed % 5 < 2 ? between(random, 1, 2) : 1; };
    const int most = seed % 6 == 5 ? 80 : seed % 6 == 4 ? 5 : 36, side = most > 36 ? 7 : 34;
    const Shape x{between(random, 1, 3), between(random, 2, side),
                  seed % 7 == 0 ? 32 : between(random, 2, side), between(random, 1, most),
                  between(random, 2, 9)};
    const Shape weights{between(random, 1, std::max(most, 20)), taps(), taps(), x.c, taps()};
    const op::ConvGeometry geometry{.stride = {stride(), stride(), stride()},
                                    .padding = {weights.d / 2, weights.h / 2, weights.w / 2}};
    const OpCase op_case = seed % 2 == 0 ? unet_layer_case(x, weights, geometry, seed % 4 == 0)
                                         : convolution_case(x, weights, geometry, seed / 2);
    for (const DType precision : {DType::kF32, DType::kBF16}) {
      if (precision == DType::kBF16 && !cpu::has_bf16_instructions()) continue;
      EXPECT_TRUE(expect_each_call_right(op_case, precision).contains("slabs")) << op_case.name;
      EXPECT_TRUE(on_threads(op_case, precision, 2) == on_threads(op_case, precision, 1 + seed % 3 * 2))
          << op_case.name;
    }
  }
}

TEST(CpuConvolutions, AnyGeometryIsRightInBothPrecisions) {
  for (int seed = 0; seed < 36; ++seed) {
    Random random(seed);
    const bool is_3d = seed % 2 == 1, is_pointwise = seed % 3 == 0;
    const auto taps = [&] { return is_pointwise ? 1 : between(random, 1, 4); };
    const auto one_or_two = [&] { return between(random, 1, 2); };
    const int most = is_pointwise && seed < 12 ? 600 : 40;
    const Shape x{one_or_two(), between(random, 7, 15), between(random, 7, 21), between(random, 1, most),
                  is_3d ? between(random, 7, 9) : 1};
    const Shape weights{between(random, 1, most), taps(), taps(), x.c, is_3d ? taps() : 1};
    const op::ConvGeometry geometry{{one_or_two(), one_or_two(), one_or_two()},
                                    {one_or_two(), one_or_two(), one_or_two()},
                                    {between(random, 0, weights.d - 1), between(random, 0, weights.h - 1),
                                     between(random, 0, weights.w - 1)}};
    for (const DType precision : {DType::kF32, DType::kBF16})
      expect_each_call_right(convolution_case(x, weights, geometry, seed / 2), precision);
  }
}

TEST(CpuConvolutions, EveryCallOfEveryOpCaseIsRightInBf16) {
  for (const OpCase& op_case : op_cases()) {
    if (!op_case.name.starts_with("adam"))
      expect_each_call_right(op_case, DType::kBF16);  // those update their state
  }
}

TEST(CpuConvolutions, OpCasesInBf16MatchTheImitation) {
  testing::expect_cases_match_cpu(op_cases(), *cpu::open_device(), DType::kBF16);
}

// Halves what one op writes.
class HalvingDevice : public testing::HostDevice {
 public:
  explicit HalvingDevice(std::string_view op) : op_(op) {}

  Kernel prepare(const Call& call) override {
    Kernel kernel = HostDevice::prepare(call);
    if (call.op != op_) return kernel;
    kernel.run = [run = kernel.run](const Call& bound) {
      run(bound);
      for (BFloat16& value : std::span(bound.outputs[0].as<BFloat16>(), bound.outputs[0].shape.size()))
        value = BFloat16(static_cast<float>(value) / 2);
    };
    return kernel;
  }

 private:
  std::string_view op_;
};

TEST(CpuConvolutions, AHalvedGradientFailsInBf16) {
  for (const auto& [name, op] : {std::pair("conv_3x3_wide", op::ConvDataGradient::kName),
                                 {"conv_3x3_wide", op::ConvWeightGradient::kName},
                                 {"norm_c32", op::NormGradient::kName},
                                 {"bilinear_c20", op::UpsampleGradient::kName}}) {
    HalvingDevice device(op);
    const OpCase& op_case = *std::ranges::find(op_cases(), name, &OpCase::name);
    EXPECT_GT(compare_with_cpu(op_case, device, DType::kBF16).error, 10 * tolerance(DType::kBF16)) << op;
  }
}

TEST(CpuConvolutions, NetworksGetTheSameGradientsOnAnyNumberOfThreads) {
  const int threads_before = omp_get_max_threads();
  for (const auto& [name, precision] : {std::pair("resnet50", DType::kF32),
                                        {"resnet50", DType::kBF16},
                                        {"compact", DType::kF32},
                                        {"compact", DType::kBF16},
                                        {"unet3d", DType::kF32},
                                        {"unet3d", DType::kBF16}}) {
    Workload small = find_workload(name);
    small.height = small.width = 32;
    const auto gradients = [&, type = precision](int threads) {
      cpu::set_threads(threads);
      const auto device = cpu::open_device();
      WorkloadRun run(small, *device, type, 3);
      run.fill();
      run.step().run();
      return run.step().adam().gradients();
    };
    const Arrays one = gradients(1), three = gradients(3);
    for (const auto& [parameter, gradient] : one)
      EXPECT_TRUE(gradient.values == three.at(parameter).values) << parameter;
  }
  cpu::set_threads(threads_before);
}

TEST(CpuConvolutions, FusedStatisticsSurviveALargeMean) {
  const OpCase op_case{
      "large mean", [](CaseRun& run) {
        const Tensor x = run.constant({2, 40, 40, 8}, DType::kF32,
                                      [](Random& random) { return random.uniform(250, 254); });
        const Tensor y = conv(x, run.constant({16, 1, 1, 8}, DType::kF32, [](Random&) { return 1; }), {});
        run.compare(y);
        run.compare(batch_moments(y, 0));
      }};
  const auto device = cpu::open_device();
  CaseRun run(op_case, *device, DType::kF32, Fusion::kOn);
  ASSERT_EQ(run.program().steps().size(), 1);
  const Results results = run.run();
  constexpr std::size_t kPixels = 3200, kChannels = 16;
  double squares = 0;
  for (std::size_t pixel = 0; pixel < kPixels; ++pixel)
    squares += std::pow(results[0][pixel * kChannels] - results[1][0], 2);
  EXPECT_NEAR(results[1][op::kUnbiasedVariance * kChannels], squares / (kPixels - 1), 1e-3);
}

}  // namespace
}  // namespace gyrus
