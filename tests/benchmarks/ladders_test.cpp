// clang-format off
#include "tests/cuda/shim/shim.h"
#include "benchmarks/kernels/ladders/cuda_rungs.cu"  // NOLINT(bugprone-suspicious-include)
// clang-format on

#include <gtest/gtest.h>

#include "benchmarks/kernels/catalogue.h"
#include "benchmarks/kernels/ladders/ladders.h"
#include "diagnostics/profiling/call_check.h"
#include "diagnostics/profiling/references.h"
#include "kernels/cpu/cpu_device.h"

namespace gyrus::benchmarks {
namespace {

// Sizes that fill no vector and no block. Values have 8 bits, so the MIL maps are full of ties.
void expect_rungs_pass(int rungs,
                       const std::function<std::vector<Kernel>(Device&, const Call&)>& kernels_for) {
  const auto device = cpu::open_device();
  for (const OpCase& ladder :
       {ladders::mil_loss_case({3, 44, 36, 1}, 10, 4), ladders::mil_loss_case({3, 19, 23, 1}, 1, 150),
        ladders::mil_loss_case({1, 2, 1, 1}, 1, 4), ladders::norm_statistics_case({3, 13, 11, 5}),
        ladders::norm_statistics_case({1, 1, 1, 131}), ladders::adam_case(300),
        ladders::matrix_product_case(37, 21, 19), ladders::convolution_case({2, 5, 7, 9}, 19, 2)}) {
    CaseRun run(ladder, *device, DType::kF32, Fusion::kOff);
    run.run();
    IsolatedCall call = Stepper(run.program()).isolate(run.program().steps().size() - 1);
    CallCheck check(call);
    EXPECT_EQ(check.reference(), "double precision");
    int found = 0;
    for (const Kernel& kernel : kernels_for(*device, call.call())) {
      const Verdict verdict = check.judge(kernel);
      EXPECT_TRUE(verdict.passed()) << ladder.name << ", " << kernel.engine << ": " << verdict.error;
      found += ladders::is_rung(kernel.engine) ? 1 : 0;
    }
    EXPECT_EQ(found, rungs) << ladder.name;
  }
}

TEST(Ladders, EveryRungOfTheCpuMatchesTheReference) {
  expect_rungs_pass(3, [](Device& device, const Call& call) { return device.alternatives(call); });
}

TEST(Ladders, EveryRungOfTheGpuMatchesTheReferenceOnTheHost) {
  for (const shim::Order order : {shim::Order::kForward, shim::Order::kBackward}) {
    shim::order = order;
    expect_rungs_pass(2, [](Device&, const Call& call) {
      cuda::Context context;
      std::vector<Kernel> kernels;
      for (const auto* rung : cuda::Kernels::candidates(call))
        kernels.push_back(rung->make_kernel(call, context));
      return kernels;
    });
  }
}

TEST(Ladders, TheTensorCoreRungMatchesTheReferenceOnTheHost) {
  const Shape shapes[] = {{2, 5, 7, 41}, {35, 3, 3, 41}, {2, 5, 7, 35}};  // x, weights, y
  std::vector<float> wide[3];
  std::vector<BFloat16> narrow[3];
  Random random(1);
  const auto call_on = [&](DType type, auto& arrays) {
    const auto operand = [&](int i) { return Operand{type, shapes[i], shapes[i].c, 0, arrays[i].data()}; };
    return Call{op::Conv::kName, op::Conv{{.padding = 1}}, {operand(0), operand(1)}, {operand(2)}};
  };
  for (int i = 0; i < 3; ++i) {
    while (std::ssize(wide[i]) < shapes[i].size())
      wide[i].push_back(static_cast<float>(narrow[i].emplace_back(random.uniform(-1, 1))));
  }
  ASSERT_TRUE(run_product_reference(call_on(DType::kF32, wide)));
  for (const shim::Order order : {shim::Order::kForward, shim::Order::kBackward}) {
    shim::order = order;
    std::ranges::fill(narrow[2], BFloat16(NAN));
    cuda::rungs::product_on_tensor_cores(call_on(DType::kBF16, narrow), {});
    EXPECT_LT(relative_error(std::vector<float>(narrow[2].begin(), narrow[2].end()), wide[2]), 0x1p-8);
  }
}

TEST(Benchmarks, CoverEveryKernelOfTheCpu) {
  const Compute compute{cpu::open_device()};
  const std::vector<KernelBenchmark> all = kernel_benchmarks(compute);
  for (const KernelName& kernel : lacking_benchmarks(*compute.device, all))
    ADD_FAILURE() << "no workload or op case has a call for " << kernel.op << "=" << kernel.name;

  cpu::Kernels::add({op::Add::kName, "unlisted"});
  EXPECT_EQ(lacking_benchmarks(*compute.device, all).back().name, "unlisted");
  cpu::Kernels::all().pop_back();
}

}  // namespace
}  // namespace gyrus::benchmarks
