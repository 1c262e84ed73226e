#include "kernels/cuda/first_use/autotuner.h"

#include <gtest/gtest.h>

#include <cmath>

#include "tests/cuda/plans/described_h100.h"
#include "tests/support/files.h"

// Choices among cuDNN's real engines for an H100, with a clock that the test controls.
namespace gyrus::testing {
namespace {

Call weight_gradient(int batch = 32) {
  const Operand x{DType::kBF16, {batch, 44, 36, 64}, 64};
  return {op::ConvWeightGradient::kName,
          op::ConvWeightGradient{{.padding = 1}},
          {x, x},
          {{DType::kBF16, {64, 3, 3, 64}, 64}}};
}

const std::vector<KernelName> cudnn_alone{{"conv.wgrad", "cudnn"}};

// One start of the program.
struct Start {
  Path folder;
  std::vector<double> times{};  // of each trial in turn; the rest take 1, and a negative one fails
  std::string machine = "H100, cuDNN 9";
  double budget = 30;
  DeviceSettings settings{};

  std::vector<std::string> tried{};
  bool was_timed = false;

  std::string engine_for(const Call& call) {
    const auto trial = [this](const Kernel& kernel, bool timed) -> cuda::Outcome {
      const double time = tried.size() < times.size() ? times[tried.size()] : 1;
      tried.push_back(kernel.engine);
      was_timed = was_timed || timed;
      if (time < 0) return {cuda::Outcome::kFailed, "it was told to"};
      return {.seconds = timed ? time : 0};
    };
    cuda::Autotuner tuner(machine, folder, [&](const Call&, const Kernel*) { return trial; }, budget);
    DescribedH100 device(&tuner);
    settings.chosen = cudnn_alone;
    device.configure(settings);
    EXPECT_TRUE(device.supports(call));
    EXPECT_TRUE(tried.empty()) << "fusion's questions must time nothing";
    std::string engine = device.prepare(call).engine;
    EXPECT_EQ(device.prepare(call).engine, engine);
    return engine;
  }
};

class Autotuner : public ::testing::Test {
 protected:
  std::string tune() { return Start{folder_.path(), {1, 1, 0.5}}.engine_for(weight_gradient()); }
  Path only_file() const { return std::filesystem::directory_iterator(folder_ / kTimedTopic)->path(); }

  ScratchFolder folder_;
  std::string first_guess_ = Start{}.engine_for(weight_gradient());
};

TEST_F(Autotuner, TakesTheFastestAndReplaysItWithoutTiming) {
  Start first{folder_.path(), {1, 2, -1, 0.5, NAN, 0.7}}, second{folder_.path()};
  const std::string chosen = first.engine_for(weight_gradient());
  ASSERT_EQ(first.tried.size(), cuda::Autotuner::kMostTrials);
  EXPECT_EQ(first.tried[0], first_guess_);
  EXPECT_EQ(chosen, first.tried[3]);
  EXPECT_NE(chosen, first_guess_);
  EXPECT_EQ(second.engine_for(weight_gradient()), chosen);
  EXPECT_TRUE(second.tried.empty());
}

TEST_F(Autotuner, IsNotSwayedByNoise) {
  EXPECT_EQ((Start{folder_.path(), {1, 0.99}}.engine_for(weight_gradient())), first_guess_);
}

TEST_F(Autotuner, TimesAgainForAnotherMachineOrShape) {
  tune();
  Start upgraded{.folder = folder_.path(), .machine = "H100, cuDNN 10"}, reshaped{folder_.path()};
  EXPECT_EQ(upgraded.engine_for(weight_gradient()), first_guess_);
  reshaped.engine_for(weight_gradient(31));
  EXPECT_FALSE(upgraded.tried.empty() || reshaped.tried.empty());
}

TEST_F(Autotuner, ReplacesADamagedFile) {
  const std::string chosen = tune(), good = read_file(only_file(), 4096);
  const std::string heading = good.substr(0, good.find(chosen));
  for (const std::string& bad :
       {std::string(), heading, good.substr(0, good.size() - 1), "A100" + good.substr(4),
        heading + "cudnn eng999\nend\n", std::string(100000, '\xFF')}) {
    write_file(only_file(), bad);
    EXPECT_EQ(tune(), chosen);
    EXPECT_EQ(read_file(only_file(), 4096), good);
  }
}

TEST_F(Autotuner, WorksWhereNothingCanBeWritten) {
  write_file(folder_ / "file", "");
  for (const Path& folder : {folder_ / "file" / "below", Path()}) {
    Start start{folder, {1, 0.5}};
    const std::string chosen = start.engine_for(weight_gradient());
    ASSERT_EQ(start.tried.size(), cuda::Autotuner::kMostTrials);  // once, for both of its preparations
    EXPECT_EQ(chosen, start.tried[1]);
  }
}

TEST_F(Autotuner, GoesOnUntilAnEngineIsRight) {
  Start start{folder_.path(), std::vector<double>(cuda::Autotuner::kMostTrials, -1)};
  const std::string chosen = start.engine_for(weight_gradient());
  ASSERT_EQ(start.tried.size(), cuda::Autotuner::kMostTrials + 1);
  EXPECT_EQ(chosen, start.tried.back());
  EXPECT_THROW((Start{{}, std::vector<double>(1000, -1)}.engine_for(weight_gradient())), UnfitDevice);
}

TEST_F(Autotuner, OnlyChecksOnceItsTimeIsUpAndTimesInALaterRun) {
  Start late{.folder = folder_.path(), .budget = 0};
  EXPECT_EQ(late.engine_for(weight_gradient()), first_guess_);
  EXPECT_EQ(late.tried.size(), 1);
  EXPECT_FALSE(late.was_timed);
  EXPECT_NE(tune(), first_guess_);
}

TEST_F(Autotuner, IgnoresTimesWhenOffOrDeterministic) {
  ASSERT_NE(tune(), first_guess_);
  for (const DeviceSettings& settings : {DeviceSettings{.deterministic = true}, {.autotune = false}}) {
    Start first{.folder = folder_.path(), .settings = settings}, second = first;
    EXPECT_EQ(first.engine_for(weight_gradient()), first_guess_);
    EXPECT_EQ(first.tried.size(), 1);
    EXPECT_FALSE(first.was_timed);
    EXPECT_EQ(second.engine_for(weight_gradient()), first_guess_);
    EXPECT_TRUE(second.tried.empty());
  }
}

TEST(CudnnPlans, WarnOfATensorTooLargeForTensorCores) {
  const auto log_for = [](int batch) {
    ::testing::internal::CaptureStderr();
    DescribedH100 device;
    device.configure({.chosen = cudnn_alone});
    device.prepare(weight_gradient(batch));
    return ::testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(log_for(21000), "");
  EXPECT_TRUE(log_for(22000).contains("2^31 elements"));
}

}  // namespace
}  // namespace gyrus::testing
