#include "optim/training_loop.h"

#include <gmock/gmock.h>

#include <cmath>

#include <csignal>
#include <thread>

#include "base/interruption.h"
#include "diagnostics/trials.h"
#include "kernels/cpu/cpu_device.h"
#include "nn/layers.h"

namespace gyrus {
namespace {

// Logistic regression on two points.
class TrainingLoopTest : public ::testing::Test {
 protected:
  TrainingLoopTest() {
    store.load(list.initial_values(0));
    step.program().write(x, std::vector<float>{1, -1});
    step.program().write(targets, std::vector<float>{1, 0});
  }
  float weight() const { return store.save().at("line/weights").values[0]; }

  std::unique_ptr<Device> device = cpu::open_device();
  ParameterList list;
  Linear line{list, "line", 1, 1};
  ParameterStore store{list, *device, DType::kF32};
  Tensor x, targets;
  TrainingStep step{store, [this](Graph& graph, Tensor) {
                      x = graph.input({2, 1, 1, 1}, DType::kF32);
                      targets = graph.input({2, 1, 1, 1}, DType::kF32);
                      return pixel_loss(line(x), targets);
                    }};
};

TEST_F(TrainingLoopTest, WarmsUpDecaysAndLearns) {
  std::vector<LogEntry> log;
  train(step, {"test", 100, 0.5F}, {.log = [&](const LogEntry& entry) { log.push_back(entry); }});
  ASSERT_EQ(log.size(), 100);
  EXPECT_NEAR(log[0].rate, 0.1, 1e-6);
  EXPECT_NEAR(log[4].rate, 0.5, 1e-6);
  EXPECT_NEAR(log[52].rate, 0.25, 0.01);
  EXPECT_LT(log[99].rate, 1e-3);
  EXPECT_LT(log[99].loss, 0.02);
}

TEST_F(TrainingLoopTest, StopsEarlyAndRestoresTheBestWeights) {
  const std::vector<double> losses{5, 4, 3, 2.995, NAN, 1};  // the fourth is within the tolerance
  std::vector<float> weights;
  const TrainingOutcome outcome =
      train(step, {"test", 100, 0.1F, false, 10, Patience{2, 0.01}}, {.check = [&](int done) {
              weights.push_back(weight());
              return losses.at(done / 10);
            }});
  EXPECT_EQ(outcome.steps, 40);
  EXPECT_EQ(outcome.kept_step, 20);
  EXPECT_EQ(weight(), weights[2]);
  EXPECT_NE(weights[2], weights[4]);
}

TEST_F(TrainingLoopTest, KeepsTheStartIfNothingImproves) {
  const float start = weight();
  EXPECT_EQ(train(step, {"test", 100, 0.1F, false, 10, Patience{3}}, {.check = [](int done) { return done; }})
                .kept_step,
            0);
  EXPECT_EQ(weight(), start);
}

TEST_F(TrainingLoopTest, NamesTheStepOfANonFiniteLossAndKeepsWeightsFromBeforeIt) {
  std::vector<Arrays> history{store.save()};
  const auto spoil = [&](const LogEntry& entry) {
    history.push_back(store.save());
    if (entry.step == 6) step.program().write(x, std::vector<float>{NAN, 0});
  };
  int saved_step = 0;
  try {
    train(step, {.name = "test", .steps = 50, .rate = 0.1F, .saving = {1}},
          {.log = spoil, .save = [&](const Snapshot& snapshot) { saved_step = snapshot.loop.step; }});
    FAIL();
  } catch (const Diverged& failure) {
    EXPECT_THAT(failure.what(), ::testing::HasSubstr("step 7"));
    EXPECT_LT(failure.last_good_step, 6);
    EXPECT_EQ(failure.last_good_weights, history.at(failure.last_good_step));
  }
  EXPECT_EQ(saved_step, 6);
}

TEST_F(TrainingLoopTest, GoesOnFromEverySnapshotAsIfUnbroken) {
  const TrainingPlan plan{"test", 400, 0.1F, true, 10, Patience{2}, {3}};
  std::vector<Snapshot> snapshots;
  std::map<int, double> losses;
  const auto check = [](int done) { return std::abs(done - 20); };
  train(step, plan,
        {check, [&](const LogEntry& entry) { losses[entry.step] = entry.loss; },
         [&](Snapshot snapshot) { snapshots.push_back(std::move(snapshot)); }});
  const Arrays weights = store.save();
  ASSERT_EQ(snapshots.size(), 13);
  for (const Snapshot& snapshot : snapshots) {
    std::map<int, double> later(losses.begin(), losses.upper_bound(snapshot.loop.step));
    const auto log = [&](const LogEntry& entry) {
      EXPECT_TRUE(later.emplace(entry.step, entry.loss).second);
    };
    const TrainingOutcome outcome = train(step, plan, {check, log}, snapshot);
    EXPECT_EQ(std::pair(outcome.steps, outcome.kept_step), std::pair(40, 20));
    EXPECT_EQ(later, losses);
    EXPECT_EQ(store.save(), weights);
  }
}

TEST_F(TrainingLoopTest, SavesByTimeUnlessStepsAreGiven) {
  const AdamState fresh = step.adam().save();
  for (const SavePolicy policy : {SavePolicy{0, 0}, SavePolicy{0, 1e9}, SavePolicy{1000, 0}}) {
    int saves = 0;
    step.adam().load(fresh);
    train(step, {.name = "test", .steps = 9, .rate = 0.1F, .saving = policy},
          {.save = [&](const Snapshot&) { ++saves; }});
    EXPECT_EQ(saves > 0, policy.every_steps == 0 && policy.seconds == 0);
  }
}

TEST_F(TrainingLoopTest, ASignalCutsACheckShortAndASecondEndsTheProcess) {
  ::testing::FLAGS_gtest_death_test_style = "threadsafe";
  const auto interrupt = [&](int signals) {
    handle_interruptions();
    const auto check = [&](int) -> double {
      for (int i = 0; i < signals; ++i) {
        std::raise(SIGTERM);
        std::raise(SIGTERM);  // as `timeout` does
        std::this_thread::sleep_for(std::chrono::milliseconds(150));
      }
      stop_if_interrupted();
      std::abort();
    };
    const auto save = [](const Snapshot& saved) {
      _exit(saved.loop.step == 5 && saved.loop.logged_step == 4 ? 7 : 1);
    };
    train(step, {"test", 9, 0.1F, true, 5}, {check, {}, save});
  };
  EXPECT_EXIT(interrupt(1), ::testing::ExitedWithCode(7), "");
  EXPECT_EXIT(interrupt(2), ::testing::KilledBySignal(SIGTERM), "");
}

// Notes what each buffer held when its exchange started, which must be what it holds when they are awaited.
struct Witness : Averager {
  std::vector<std::pair<Buffer, std::vector<std::byte>>> started;
  std::vector<int> kernels_since;

  void start(const Buffer& buffer) override {
    started.emplace_back(buffer, std::vector(buffer.data, buffer.data + buffer.bytes()));
    kernels_since.push_back(0);
  }
  void make_progress() override {
    for (int& count : kernels_since) ++count;
  }
  void finish() override {
    for (const auto& [buffer, bytes] : started)
      EXPECT_TRUE(std::equal(bytes.begin(), bytes.end(), buffer.data));
  }
};

TEST(Exchange, BucketsAreFinalWhenTheyStartAndOverlapTheBackwardPass) {
  const auto device = cpu::open_device();
  ParameterList list;
  const Linear first(list, "a", 256, 256), second(list, "b", 256, 256), third(list, "c", 256, 256);
  ParameterStore store(list, *device, DType::kF32);
  store.load(list.initial_values(0));
  ProcessGroup group;
  group.averager = std::make_unique<Witness>();
  const auto& witness = static_cast<const Witness&>(*group.averager);
  Tensor x;
  TrainingStep step(
      store,
      [&](Graph& graph, Tensor) {
        x = graph.input({2, 1, 1, 256}, DType::kF32);
        return pixel_loss(third(second(first(x))), x);
      },
      Fusion::kOn, group);
  step.program().write(x, std::vector<float>(512, 0.5F));
  step.run();

  std::size_t count = 0;
  for (const auto& entry : witness.started) count += entry.first.count;
  EXPECT_EQ(count, list.trainable_count() + 1);
  ASSERT_EQ(witness.started.size(), 1 + 6 + 1);  // the loss, two buckets for each matrix, the biases
  EXPECT_GT(witness.kernels_since[1], witness.kernels_since[3]);
  EXPECT_GT(witness.kernels_since[3], witness.kernels_since[5]);
}

TEST_F(TrainingLoopTest, TimingLeavesTheWeightsAlone) {
  const Arrays before = store.save();
  step.adam().set_schedule({1});
  time_step(step, 0);
  EXPECT_EQ(store.save(), before);
}

}  // namespace
}  // namespace gyrus
