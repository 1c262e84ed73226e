#include "tests/cuda/shim/shim.h"

#include <gtest/gtest.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <map>
#include <set>

#include "kernels/cuda/conv/conv_plan.h"
#include "kernels/cuda/device/with_kernels.h"
#include "kernels/cuda/divisor.cuh"
#include "kernels/portable/pack.h"
#include "nn/models/resnet.h"
#include "nn/models/unet3d.h"
#include "nn/ops.h"
#include "tests/kernels/support/device_checks.h"
#include "tests/kernels/support/host_device.h"

// The CUDA back end's kernels, with the grids and blocks that a GPU would get, against the CPU.
namespace gyrus::testing {
namespace {

// While a kernel runs, AddressSanitizer lets it touch nothing but its operands and its workspace, and that
// starts out as NaN. Only memory that has never held an operand stays open: the training images are reached
// by pointers.
class ShimDevice : public cuda::WithKernels<HostDevice> {
 public:
  ShimDevice() { lend({.main = {.tickets = shim::tickets}, .planner = &planner_}); }

  Memory allocate(std::size_t bytes) override {
    const std::size_t padded = round_up(bytes + 1, kAlignment);
    auto* const start = static_cast<std::byte*>(std::aligned_alloc(kAlignment, padded));
    std::memset(start, 0, padded);
    ASAN_POISON_MEMORY_REGION(start + bytes, padded - bytes);
    allocations_[start] = {bytes};
    return {start, [this](std::byte* memory) {
              allocations_.erase(memory);
              std::free(memory);
            }};
  }
  void upload(void* target, const void* source, std::size_t bytes) override {
    with_access({{static_cast<std::byte*>(target), bytes}}, [&] { std::memcpy(target, source, bytes); });
  }
  void download(void* target, const void* source, std::size_t bytes) override {
    with_access({{static_cast<const std::byte*>(source), bytes}},
                [&] { std::memcpy(target, source, bytes); });
  }

  bool is_gpu() const override { return true; }
  Kernel prepare(const Call& call) override { return guarded(WithKernels::prepare(call)); }

  Kernel guarded(Kernel kernel) {
    kernel.run = [this, run = kernel.run, bytes = kernel.workspace_bytes](const Call& bound) {
      Regions regions{{static_cast<std::byte*>(bound.workspace), bytes}};
      for (const Operand& operand : bound.operands()) regions.emplace_back(extent_of(operand));
      for (const auto region : regions) close_allocation_of(region.data());
      with_access(regions, [&] {
        std::memset(bound.workspace, 0xFF, bytes);
        run(bound);
      });
    };
    return kernel;
  }

 private:
  using Regions = std::vector<std::span<const std::byte>>;
  static constexpr std::size_t kAlignment = 256;

  struct Allocation {
    std::size_t bytes;
    bool is_closed = false;
  };

  // Null for the host's own memory.
  std::pair<const std::byte* const, Allocation>* allocation_of(const std::byte* address) {
    auto found = allocations_.upper_bound(address);
    if (found == allocations_.begin()) return nullptr;
    --found;
    return address < found->first + found->second.bytes ? &*found : nullptr;
  }

  void close_allocation_of(const std::byte* address) {
    auto* const found = allocation_of(address);
    if (found != nullptr && !std::exchange(found->second.is_closed, true))
      ASAN_POISON_MEMORY_REGION(found->first, found->second.bytes);
  }

  void with_access(Regions regions, const std::function<void()>& action) {
    std::erase_if(regions, [this](auto region) {
      const auto* const found = allocation_of(region.data());
      return found == nullptr || !found->second.is_closed;
    });
    for (const auto region : regions) ASAN_UNPOISON_MEMORY_REGION(region.data(), region.size());
    action();
    for (const auto region : regions) ASAN_POISON_MEMORY_REGION(region.data(), region.size());
  }

  std::map<const std::byte*, Allocation> allocations_;
  cuda::ConvPlanner planner_{nullptr};
};

class Shim : public ::testing::TestWithParam<std::tuple<DType, shim::Order>> {
 protected:
  Shim() { shim::order = std::get<1>(GetParam()); }

  ShimDevice device_;
  DType precision_ = std::get<0>(GetParam());
};

// The longer checks take each precision in one order.
class ShimOnce : public Shim {};

TEST_P(Shim, OpCasesMatchTheCpu) { expect_cases_match_cpu(op_cases(), device_, precision_); }
TEST_P(Shim, MilLossMatchesSorting) { expect_mil_matches_sorting(device_, precision_); }
TEST_P(Shim, GradientsMatchTheCpu) {
  expect_gradients_match_cpu(shrunk("compact", 16), 2, device_, precision_);
}
TEST_P(ShimOnce, EdgeCasesMatchTheCpu) { expect_cases_match_cpu(edge_cases(), device_, precision_); }
TEST_P(ShimOnce, TrainingMatchesTheCpu) {
  expect_training_matches_cpu(shrunk("compact", 16), 2, device_, precision_);
}

TEST_P(ShimOnce, UNetGradientsMatchTheCpu) {
  const auto declare = [](ParameterList& list) -> std::function<Loss(Tensor, WorkloadRun&)> {
    const UNet3d net(list, {2, 3, {{8, {}, {1, 3, 3}}, {8, {1, 2, 2}}, {16, {2, 2, 2}}}});
    return [net](Tensor images, WorkloadRun& run) {
      const Tensor logits = net(images);
      return softmax_pixel_loss(logits, run.one_hot_labels(logits.graph(), logits.shape()),
                                {.dice_weight = 1});
    };
  };
  const Workload unet{
      .name = "narrow U-Net", .height = 12, .width = 8, .channels = 2, .declare = declare, .depth = 4};
  expect_gradients_match_cpu(unet, 2, device_, precision_);
}

std::string setting_name(const ::testing::TestParamInfo<Shim::ParamType>& test) {
  const bool forward = std::get<1>(test.param) == shim::Order::kForward;
  return fmt::format("{}_{}", name_of(std::get<0>(test.param)), forward ? "forward" : "backward");
}

using ::testing::Values;
constexpr auto kForward = shim::Order::kForward, kBackward = shim::Order::kBackward;
// Barriers do not depend on which 16-bit type it is.
INSTANTIATE_TEST_SUITE_P(Cuda, Shim,
                         Values(std::tuple(DType::kF32, kForward), std::tuple(DType::kF32, kBackward),
                                std::tuple(DType::kBF16, kForward), std::tuple(DType::kF16, kBackward)),
                         setting_name);
INSTANTIATE_TEST_SUITE_P(Cuda, ShimOnce,
                         Values(std::tuple(DType::kF32, kForward), std::tuple(DType::kBF16, kBackward),
                                std::tuple(DType::kF16, kForward)),
                         setting_name);

TEST(ShimLossScale, ReachesEveryLoss) { expect_every_loss_is_scaled(*std::make_unique<ShimDevice>()); }
TEST(ShimLossScale, SkipsLeaveNoTrace) {
  expect_skipped_steps_leave_no_trace(*std::make_unique<ShimDevice>());
}
TEST(ShimLossScale, GrowsWithinLimits) { expect_scale_stays_in_limits(*std::make_unique<ShimDevice>()); }

// The op cases that compare cuDNN's normalising engines with the CPU do reach them.
TEST(ShimNorms, AreAttachedInFp16) {
  ShimDevice device;
  const OpCase& op_case = *std::ranges::find(op_cases(), "fused_norms_round_3x3_c32", &OpCase::name);
  CaseRun run(op_case, device, DType::kF16, Fusion::kOn);
  const auto steps = run.program().steps();
  EXPECT_EQ(
      std::ranges::count_if(steps, [](const Step& step) { return bool(step.node->fused.input_moments); }), 2);
  EXPECT_EQ(
      std::ranges::count_if(steps, [](const Step& step) { return bool(step.node->fused.output_moments); }),
      1);
}

// Most of a ResNet's convolutions take the statistics of their output, and many normalise their input too.
TEST(ShimNorms, GiveAResNetTheCpusGradients) {
  const auto declare = [](ParameterList& list) -> std::function<Loss(Tensor, WorkloadRun&)> {
    const ResNetClassifier net(list, {.variant = ResNetVariant::kTorch, .width = 8, .blocks = {2, 1, 1, 1}},
                               3);
    return [net](Tensor images, WorkloadRun& run) {
      const Tensor logits = net(images);
      const auto draw = [](Random& random) { return static_cast<float>(random.below(2)); };
      return pixel_loss(logits, run.labels(images.graph(), logits.shape(), DType::kF32, draw));
    };
  };
  ShimDevice device;
  expect_gradients_match_cpu({"narrow ResNet", 64, 64, 3, 4, 4, declare}, 4, device, DType::kF16);
}

// The kernels that a step starts on a GPU, with one for each call of a library.
TEST(ShimPlans, MultiscaleStartsFewKernels) {
  ShimDevice device;
  WorkloadRun run(find_workload("multiscale"), device, DType::kBF16, 32);
  Program& program = run.step().program();
  shim::counted_kernels = 0;
  for (std::size_t step = 0; step < program.steps().size(); ++step) {
    const Launch launch = program.launch(step);
    device.WithKernels::prepare(launch.call).run(launch.call);
  }
  const int kernels = std::exchange(shim::counted_kernels, std::nullopt).value();
  fmt::print("{} launches start {} kernels\n", program.steps().size(), kernels);
  EXPECT_GT(kernels, program.steps().size());
  EXPECT_LE(kernels, 310);
}

// The op cases that are there for our own kernels do reach them.
TEST(ShimPlans, OpCasesReachOurOwnKernels) {
  ShimDevice device;
  std::set<std::pair<std::string, std::string>> reached;
  for (const OpCase& op_case : op_cases()) {
    CaseRun run(op_case, device, DType::kBF16, Fusion::kOn);
    for (const Step& step : run.program().steps())
      reached.emplace(step.node->op, implementation_of(step.kernel));
  }
  for (const KernelName& kernel : device.kernels()) {
    if (kernel.name.starts_with("mma") || kernel.name == "streaming" || kernel.name == "narrow" ||
        kernel.name == "blocks" || kernel.name == "stem") {
      EXPECT_TRUE(reached.contains({kernel.op, kernel.name})) << kernel.op << "=" << kernel.name;
    }
  }
}

TEST(Divisor, AgreesWithDivision) {
  Random random(5);
  for (int trial = 0; trial < 20000; ++trial) {
    const int by = 1 + static_cast<int>(random.below(1 << random.below(31)));
    const int multiple = static_cast<int>(random.below(INT_MAX / by)) * by;
    for (const int value : {0, multiple, multiple + by - 1, INT_MAX}) {
      ASSERT_EQ(value / cuda::Divisor(by), value / by) << value << " / " << by;
      ASSERT_EQ(value % cuda::Divisor(by), value % by);
    }
  }
}

// ---- The faults that the shim must be able to see ----

TEST(ShimFaults, AMissingBarrierShowsInOneOrder) {
  const auto passed_on = [](shim::Order order, bool with_barrier) {
    shim::order = order;
    int shared = 0, seen = 0;
    shim::run_grid({1, 1}, 64, [&] {
      if (cuda::threadIdx.x == 0) shared = 7;
      if (with_barrier) cuda::__syncthreads();
      if (cuda::threadIdx.x == 63) seen = shared;
    });
    return seen;
  };
  EXPECT_EQ(passed_on(shim::Order::kBackward, true), 7);
  EXPECT_EQ(passed_on(shim::Order::kForward, false), 7);
  EXPECT_EQ(passed_on(shim::Order::kBackward, false), 0);
}

TEST(ShimFaults, AReadBeforeItsCopyEndsSeesNan) {
  alignas(16) const float source[4] = {1, 2, 3, 4};
  alignas(16) float target[4] = {};
  float early = 0;
  shim::run_grid({1, 1}, 1, [&] {
    cuda::start_copy<16>(target, source, true);
    cuda::end_copy_group();
    cuda::wait_for_copies<1>();
    early = target[3];
    cuda::wait_for_copies<0>();
  });
  EXPECT_TRUE(std::isnan(early));
  EXPECT_EQ(target[3], 4);
}

TEST(ShimFaults, APartialShuffleIsRefused) {
  const auto kernel = [] {
    if (cuda::threadIdx.x < 12) cuda::__shfl_sync(~0U, 1, 0);
  };
  EXPECT_THROW(shim::run_grid({1, 1}, 32, kernel), Error);
}

TEST(ShimFaultsDeathTest, AMisalignedPackIsCaught) {
  alignas(16) float values[8] = {};
  EXPECT_DEATH(portable::load<4>(values + 2), "misaligned");
  EXPECT_DEATH(portable::store(values + 2, portable::Pack<4>(1)), "misaligned");
}

TEST(ShimFaultsDeathTest, AStepOutsideAnOperandIsCaught) {
  ShimDevice device;
  const Memory arena = device.allocate(1024);
  Call call{op::Relu::kName,
            op::Relu(),
            {{DType::kF32, {1, 1, 4, 4}, 4, 0, arena.get()}},
            {{DType::kF32, {1, 1, 3, 4}, 4, 0, arena.get() + 256}}};
  call.workspace = arena.get() + 512;
  EXPECT_DEATH(device.prepare(call).run(call), "use-after-poison");
}

}  // namespace
}  // namespace gyrus::testing
