// Our convolutions against oneDNN's. CTest runs these once more for each narrower instruction set.
#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>

#include "kernels/cpu/cpu_device.h"
#include "nn/checks/op_case.h"
#include "nn/ops.h"
#include "optim/workloads.h"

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

TEST(CpuConvolutions, NetworksGetTheSameGradientsOnAnyNumberOfThreads) {
  const int threads_before = omp_get_max_threads();
  for (const char* name : {"resnet50", "compact"}) {
    Workload small = find_workload(name);
    small.height = small.width = 32;
    const auto gradients = [&](int threads) {
      cpu::set_threads(threads);
      const auto device = cpu::open_device();
      WorkloadRun run(small, *device, DType::kF32, 3);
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
