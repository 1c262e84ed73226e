#include <gtest/gtest.h>

#include <cstdlib>

#include "diagnostics/step_check.h"
#include "kernels/open_device.h"
#include "tests/kernels/support/device_checks.h"

// The CUDA module on a real GPU, against the CPU. Without a GPU these are skipped, unless GYRUS_TEST_DEVICE
// names the device to test: then its absence is a failure.
namespace gyrus::testing {
namespace {

class Gpu : public ::testing::Test {
 protected:
  void SetUp() override {
    const char* const name = std::getenv("GYRUS_TEST_DEVICE");
    try {
      device_ = open_device(name != nullptr ? name : "cuda");
    } catch (const InputError& error) {
      if (name != nullptr) throw;
      GTEST_SKIP() << error.what();
    }
    device_->configure({.autotune = false});  // times under a sanitizer must not reach the cache
  }

  std::unique_ptr<Device> device_;
};

TEST_F(Gpu, MemoryIsZeroedAndCopied) {
  const std::vector<int> ones(1 << 20, 1);
  const std::size_t bytes = ones.size() * sizeof(int);
  std::vector<int> seen(ones.size());
  for (int round = 0; round < 2; ++round) {  // the second usually gets the first's memory
    const Memory memory = device_->allocate(bytes);
    device_->download(seen.data(), memory.get(), bytes);
    EXPECT_TRUE(seen == std::vector<int>(ones.size()));
    device_->upload(memory.get(), ones.data(), bytes);
    device_->download(seen.data(), memory.get(), bytes);
    EXPECT_TRUE(seen == ones);
  }
}

TEST_F(Gpu, WorksOnAfterRunningOutOfMemory) {
  EXPECT_THROW(device_->allocate(std::size_t{1} << 50), Error);
  expect_cases_match_cpu(std::span(op_cases()).first(2), *device_, DType::kF32);
}

TEST_F(Gpu, LossScaleReachesEveryLoss) { expect_every_loss_is_scaled(*device_); }
TEST_F(Gpu, SkippedStepsLeaveNoTrace) { expect_skipped_steps_leave_no_trace(*device_); }
TEST_F(Gpu, LossScaleGrowsWithinLimits) { expect_scale_stays_in_limits(*device_); }

class GpuIn : public Gpu, public ::testing::WithParamInterface<DType> {};

TEST_P(GpuIn, OpCasesMatchTheCpu) { expect_cases_match_cpu(op_cases(), *device_, GetParam()); }
TEST_P(GpuIn, EdgeCasesMatchTheCpu) { expect_cases_match_cpu(edge_cases(), *device_, GetParam()); }
TEST_P(GpuIn, MilLossMatchesSorting) { expect_mil_matches_sorting(*device_, GetParam()); }

TEST_P(GpuIn, TunedEnginesMatchTheCpu) {
  device_->configure({.autotune = true});
  expect_cases_match_cpu(op_cases(), *device_, GetParam());
}

TEST_P(GpuIn, WorkloadGradientsMatchTheCpu) {
  for (const Workload& workload : workloads()) expect_gradients_match_cpu(workload, 2, *device_, GetParam());
}

// The first step is launched kernel by kernel; the others replay the captured graph.
TEST_P(GpuIn, ReplayedStepsMatchTheCpu) {
  expect_training_matches_cpu(shrunk("compact", 64), 2, *device_, GetParam());
}

TEST_P(GpuIn, EveryNetworkPassesItsFirstStep) {
  const Compute compute{std::move(device_), GetParam()};
  for (const Workload& workload : workloads()) {
    const StepAgreement agreement = compare_step_with_cpu(workload, compute);
    EXPECT_TRUE(agreement.passed()) << workload.name << ": " << agreement.text();
  }
}

TEST_P(GpuIn, DeterministicStepsRepeatExactly) {
  device_->configure({.deterministic = true});
  for (const char* name : {"compact", "multiscale"}) {
    const auto trained = [&] {
      WorkloadRun run(find_workload(name), *device_, GetParam(), 4);
      run.fill(1);
      for (int step = 0; step < 20; ++step) run.step().run();
      return run.step().store().save();
    };
    EXPECT_TRUE(have_equal_values(trained(), trained())) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Cuda, GpuIn, ::testing::Values(DType::kF32, DType::kBF16, DType::kF16),
                         [](const auto& test) { return std::string(name_of(test.param)); });

// With or without a GPU: the module loads, and its errors reach the program.
TEST(CudaModule, RefusesAGpuThatIsNotThere) {
  try {
    open_device("cuda:4096");
    FAIL() << "it opened";
  } catch (const InputError& error) {
    const std::string message = error.what();
    const auto says = [&](const char* words) { return message.contains(words); };
    EXPECT_TRUE(says("no NVIDIA driver") || says("could not find a GPU") || says("numbered from 0"))
        << message;
  }
}

}  // namespace
}  // namespace gyrus::testing
