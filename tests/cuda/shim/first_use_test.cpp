#include <gmock/gmock.h>

#include <cmath>
#include <cstring>

#include "diagnostics/step_check.h"
#include "kernels/bfloat16.h"
#include "kernels/cuda/conv/conv_plan.h"
#include "kernels/cuda/device/with_kernels.h"
#include "kernels/cuda/first_use/trials.h"
#include "tests/cuda/shim/fibers.h"
#include "tests/kernels/support/device_checks.h"
#include "tests/kernels/support/host_device.h"
#include "tests/support/files.h"

// The check on first use, with its real trials, on kernels that are wrong, failing or slow on purpose.
namespace gyrus::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// What the planted kernel does, and the state of the pretended GPU.
struct Plant {
  std::function<void(const Call&)> mischief = [](const Call&) {};  // after it has computed the right result
  double seconds = 0.5;                                            // every other kernel takes 1
  bool fails_to_prepare = false;
  int launches = 0;
  double clock = 0;
  bool is_gpu_stopped = false;
} plant;

class TriedDevice : public cuda::WithKernels<HostDevice> {
 public:
  explicit TriedDevice(const Path& folder = {}, const DeviceSettings& settings = {})
      : tuner_("shim", folder, std::bind_front(&cuda::Trials::begin, &trials_), INFINITY) {
    lend({.main = {.tickets = shim::tickets}, .planner = &planner_}, &tuner_);
    HostDevice::configure(settings);
  }

  Memory allocate(std::size_t bytes) override {
    if (bytes > most_bytes) throw Error("out of memory");
    return HostDevice::allocate(bytes);
  }
  void synchronize() override {
    if (plant.is_gpu_stopped) throw Error("an illegal memory access was encountered");
  }
  std::vector<double> time_each(std::span<const Launch> launches) override {
    std::vector<double> seconds;
    for (const Launch& launch : launches) {
      plant.clock = 1;
      if (runs_what_it_times) launch.kernel.run(launch.call);
      seconds.push_back(plant.clock);
    }
    return seconds;
  }

  std::size_t most_bytes = SIZE_MAX;
  bool runs_what_it_times = true;

 private:
  cuda::ConvPlanner planner_{nullptr};
  cuda::Trials trials_{*this, {}};
  cuda::Autotuner tuner_;
};

std::string log_of(const std::function<void()>& action) {
  ::testing::internal::CaptureStderr();
  try {
    action();
  } catch (const UnfitDevice& unfit) {
    return ::testing::internal::GetCapturedStderr() + "unfit: " + unfit.what();
  }
  return ::testing::internal::GetCapturedStderr();
}

// Of a bf16 operand.
BFloat16& value_at(const Operand& operand, std::int64_t index) {
  return operand.as<BFloat16>()[index / operand.shape.c * operand.pitch + index % operand.shape.c];
}
void change_all(const Operand& operand, const std::function<float(float, int)>& change) {
  for (int i = 0; i < operand.shape.size(); ++i)
    value_at(operand, i) = BFloat16(change(static_cast<float>(value_at(operand, i)), i));
}
void spoil(const Call& call) {
  change_all(call.outputs[0], [](float value, int) { return -value; });
}

// Its output is a view.
Call convolution() {
  return {op::Conv::kName,
          op::Conv{{.padding = 1}},
          {{DType::kBF16, {1, 5, 3, 8}, 8}, {DType::kBF16, {8, 3, 3, 8}, 8}},
          {{DType::kBF16, {1, 5, 3, 8}, 24, 8}}};
}

Call norm_gradient() {
  const Operand x{DType::kBF16, {2, 5, 3, 8}, 8}, vector{DType::kF32, vector_shape(8), 8};
  return {op::NormGradient::kName,
          op::NormGradient{.activation = Activation::kRelu},
          {x, {DType::kF32, {1, 1, op::kMomentCount, 8}, 8}, vector, vector, x, {}, {}},
          {x, vector, vector, {}, {}}};
}

// The registry holds cuDNN's stand-in, the portable kernels and, ahead of both, the planted kernel.
class FirstUse : public ::testing::Test {
 protected:
  FirstUse() {
    plant = {};
    std::erase_if(cuda::Kernels::all(),
                  [](const auto& entry) { return entry.name != "cudnn" && entry.name != "portable"; });
    for (const std::string_view op : {op::Conv::kName, op::NormGradient::kName})
      cuda::Kernels::add({op, "planted", [](const Call&) { return true; }, prepare_planted, 9, true});
  }
  ~FirstUse() override { cuda::Kernels::all() = registry_; }

  // One start of the program.
  std::string engine_for(const Call& call, const DeviceSettings& settings = {}) {
    std::string engine;
    log_ = log_of([&] { engine = TriedDevice(folder_.path(), settings).prepare(call).engine; });
    return engine;
  }
  void expect_passed_over(const std::string& reason, const Call& call = convolution()) {
    std::filesystem::remove_all(folder_.path());
    EXPECT_EQ(engine_for(call), call.op == op::Conv::kName ? "cudnn one" : "portable") << reason;
    EXPECT_THAT(log_,
                AllOf(StartsWith(fmt::format("warning: the kernel planted is passed over for {}", call.op)),
                      HasSubstr(reason)));
  }

  ScratchFolder folder_;
  std::string log_;

 private:
  static Kernel prepare_planted(const Call& call, cuda::Context& context) {
    if (plant.fails_to_prepare) throw Error("too much shared memory");
    cuda::Context own = context;
    const Kernel right = cuda::Kernels::candidates(call).back()->prepare(call, own);
    const auto run = [right](const Call& bound) {
      ++plant.launches;
      plant.clock = plant.seconds;
      right.run(bound);
      plant.mischief(bound);
    };
    return {run, round_up<std::size_t>(right.workspace_bytes, 256)};
  }

  std::vector<cuda::Kernels::Entry> registry_ = cuda::Kernels::all();
};

TEST_F(FirstUse, AFastRightKernelWinsAndIsTriedOnce) {
  for (const Call& call : {convolution(), norm_gradient()}) {
    EXPECT_EQ(engine_for(call), "planted");
    EXPECT_EQ(log_, "");
    EXPECT_GT(std::exchange(plant.launches, 0), 0);
    EXPECT_EQ(engine_for(call), "planted");
    EXPECT_EQ(plant.launches, 0);
  }
}

TEST_F(FirstUse, ASlowKernelIsPassedOverInSilence) {
  plant.seconds = 2;
  EXPECT_EQ(engine_for(convolution()), "cudnn one");
  EXPECT_EQ(log_, "");
  EXPECT_EQ(engine_for(norm_gradient()), "portable");
  EXPECT_EQ(log_, "");
}

TEST_F(FirstUse, WrongValuesArePassedOver) {
  plant.mischief = spoil;
  expect_passed_over("since it is wrong: output 0 is off by");
  expect_passed_over("since it is wrong: output 0 is off by", norm_gradient());
  plant.mischief = [](const Call& call) { value_at(call.outputs[0], 119) = BFloat16(3); };
  expect_passed_over("output 0 is off by");
  // The noise of a hundred partial sums that are added in bf16.
  plant.mischief = [](const Call& call) {
    change_all(call.outputs[0], [](float value, int i) { return value * (i % 2 == 0 ? 1.012F : 0.988F); });
  };
  expect_passed_over("output 0 is off by");
  plant.mischief = [](const Call& call) { call.outputs[op::NormGradient::kDbeta].as<float>()[7] += 1; };
  expect_passed_over("output 2 is off by", norm_gradient());
}

TEST_F(FirstUse, WrongMomentsArePassedOver) {
  const Operand x{DType::kF16, {1, 5, 3, 8}, 8};
  Call call{op::Conv::kName, op::Conv{{.padding = 1}}, {x, {DType::kF16, {8, 3, 3, 8}, 8}}, {x}};
  call.fused.output_moments = {DType::kF32, {1, 1, op::kMomentCount, 8}, 8};
  call.fused.epsilon = 1e-3F;
  for (int moment = 0; moment < op::kMomentCount; ++moment) {
    plant.mischief = [=](const Call& bound) {
      bound.fused.output_moments.as<float>()[moment * 8 + 2] += 0.1F;
    };
    expect_passed_over("output 1 is off by", call);
  }
}

TEST_F(FirstUse, ANanBetweenTheSamplesIsFound) {
  Call large = convolution();
  large.inputs[0].shape = large.outputs[0].shape = {1, 99, 101, 8};
  large.inputs[1].shape = {8, 1, 1, 8};
  large.settings = op::Conv();
  plant.mischief = [](const Call& call) { value_at(call.outputs[0], 1) = BFloat16(NAN); };
  expect_passed_over("output 0 has values that are unwritten or not finite", large);
}

TEST_F(FirstUse, StrayWritesArePassedOver) {
  for (const int place : {-1, 8, 15 * 24}) {
    plant.mischief = [=](const Call& call) { call.outputs[0].as<BFloat16>()[place] = BFloat16(0); };
    expect_passed_over("it writes outside output 0");
  }
  plant.mischief = [](const Call& call) { std::memset(call.workspace, 0, 260); };
  expect_passed_over("it writes beyond its workspace");
}

TEST_F(FirstUse, FailingKernelsArePassedOver) {
  plant.mischief = [](const Call&) { throw Error("CUDA could not launch a kernel"); };
  expect_passed_over("since it failed: CUDA could not launch a kernel");
  plant.fails_to_prepare = true;
  expect_passed_over("since it failed: too much shared memory");
}

TEST_F(FirstUse, AFatalFaultEndsTheRunAndIsAvoidedByTheNext) {
  plant.mischief = [](const Call&) { plant.is_gpu_stopped = true; };
  EXPECT_EQ(engine_for(convolution()), "");
  EXPECT_THAT(log_, AllOf(StartsWith("unfit: the kernel planted stopped the GPU on conv.fwd"),
                          HasSubstr("illegal memory access")));
  plant = {};
  EXPECT_EQ(engine_for(convolution()), "cudnn one");
  EXPECT_THAT(log_, HasSubstr("it stopped the GPU in an earlier run"));
  EXPECT_EQ(plant.launches, 0);
}

TEST_F(FirstUse, AnEarlierFaultIsNotBlamedOnAKernel) {
  plant.is_gpu_stopped = true;
  engine_for(convolution());
  EXPECT_EQ(log_, "unfit: an illegal memory access was encountered");
  plant = {};
  EXPECT_EQ(engine_for(convolution()), "planted");
}

TEST_F(FirstUse, TheDeviceIsUnfitWhenNothingRightRemains) {
  std::erase_if(cuda::Kernels::all(), [](const auto& entry) { return entry.name == "portable"; });
  Call call = convolution();
  call.outputs[0].offset = 4;  // which cuDNN does not take
  plant.fails_to_prepare = true;
  engine_for(call);
  EXPECT_THAT(log_, HasSubstr("unfit: too much shared memory"));

  // A kernel that the user chose is never replaced by another.
  plant = {.mischief = spoil};
  for (int start = 0; start < 2; ++start) {
    engine_for(convolution(), {.chosen = {{"conv.fwd", "planted"}}});
    EXPECT_THAT(log_,
                AllOf(HasSubstr("unfit: no kernel is right for conv.fwd"), HasSubstr("planted is wrong")));
  }
}

TEST_F(FirstUse, AChoiceIsObeyedWhateverItsSpeed) {
  EXPECT_EQ(engine_for(convolution()), "planted");
  EXPECT_EQ(engine_for(convolution(), {.chosen = {{"conv.fwd", "cudnn"}}}), "cudnn one");
  plant.seconds = 2;
  EXPECT_EQ(engine_for(norm_gradient(), {.chosen = {{"norm.bwd", "planted"}}}), "planted");
}

TEST_F(FirstUse, WithoutTimingTheFirstRightKernelRuns) {
  for (const DeviceSettings& settings : {DeviceSettings{.deterministic = true}, {.autotune = false}}) {
    plant = {.seconds = 2};
    EXPECT_EQ(engine_for(convolution(), settings), "planted");
    EXPECT_EQ(plant.launches, 1);
    plant.mischief = spoil;
    EXPECT_EQ(engine_for(norm_gradient(), settings), "portable");
    EXPECT_THAT(log_, HasSubstr("is wrong"));
  }
}

TEST_F(FirstUse, QuestionsRunNothingAndAlternativesHideNothing) {
  plant.mischief = spoil;
  TriedDevice device;
  EXPECT_TRUE(device.supports(convolution()));
  EXPECT_EQ(plant.launches, 0);
  std::vector<std::string> engines;
  log_of([&] {
    for (const Kernel& kernel : device.alternatives(convolution())) engines.push_back(kernel.engine);
  });
  EXPECT_THAT(engines, ::testing::ElementsAre("cudnn one", "planted"));
}

TEST_F(FirstUse, PartsOfAKernelAreTriedToo) {
  const auto prepare = [](const Call&, cuda::Context& context) {
    return context.prepare_part(convolution());
  };
  cuda::Kernels::add({"whole", "unfused", [](const Call&) { return true; }, prepare});
  Call whole = convolution();
  whole.op = "whole";
  whole.settings = 0;
  plant.mischief = spoil;
  EXPECT_TRUE(TriedDevice().supports(whole));
  EXPECT_EQ(plant.launches, 0);
  EXPECT_EQ(engine_for(whole), "unfused cudnn one");
}

TEST_F(FirstUse, ACallTooLargeToTryIsPlannedAndWarnsIfItRuns) {
  TriedDevice device(folder_.path());
  Call call = convolution();
  const Memory memory = device.allocate(1 << 14);
  std::byte* next = memory.get();
  for (void** data : {&call.inputs[0].data, &call.inputs[1].data, &call.outputs[0].data, &call.workspace})
    *data = std::exchange(next, next + 4096);
  device.most_bytes = 0;
  Kernel kernel;
  EXPECT_EQ(log_of([&] { kernel = device.prepare(call); }), "");
  EXPECT_THAT(log_of([&] { kernel.run(call); }), StartsWith("warning: planted runs unchecked on conv.fwd"));
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
}

// Every implementation that is really registered goes on trial, and none is blamed.
using FirstUseIn = ::testing::TestWithParam<DType>;

TEST_P(FirstUseIn, NoOpCaseRaisesAFalseAlarm) {
  plant = {};
  TriedDevice device;
  device.runs_what_it_times = false;
  EXPECT_EQ(log_of([&] {
              for (const OpCase& op_case : op_cases()) CaseRun(op_case, device, GetParam(), Fusion::kOn);
            }),
            "");
}

INSTANTIATE_TEST_SUITE_P(Cuda, FirstUseIn, ::testing::Values(DType::kF32, DType::kBF16, DType::kF16),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST(FirstStep, RaisesNoFalseAlarm) {
  plant = {};
  const Compute compute{std::unique_ptr<Device>(new TriedDevice), DType::kBF16};
  StepAgreement agreement;
  EXPECT_EQ(log_of([&] { agreement = compare_step_with_cpu(shrunk("compact", 32), compute); }), "");
  EXPECT_TRUE(agreement.passed()) << agreement.text();
}

}  // namespace
}  // namespace gyrus::testing
