#include "kernels/cpu/spin_control.h"

#include <gmock/gmock.h>

#include "tests/support/files.h"

namespace gyrus::cpu {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

// Two threads on a made-up clock. The second waits for a core for some share of the time.
class Spinning : public ::testing::Test {
 protected:
  // The share of the next `seconds` that is spent spinning.
  double spin_share(double seconds, double waiting_share) {
    constexpr double kStep = 0.01;
    const int steps = static_cast<int>(seconds / kStep);
    int spinning_steps = 0;
    for (int step = 0; step < steps; ++step) {
      if (policy_.is_due(now_)) spins_ = policy_.update(now_, {{"1", 0}, {"2", delay_}});
      spinning_steps += spins_ ? 1 : 0;
      now_ += kStep;
      delay_ += kStep * (spins_ ? waiting_share : 0.4);  // sleepers wait to be woken, even on an idle machine
    }
    return 1.0 * spinning_steps / steps;
  }

 private:
  SpinPolicy policy_;
  double now_ = 0, delay_ = 7;  // a delay from before the first look must not count
  bool spins_ = true;
};

TEST_F(Spinning, NeverPausesOnAnIdleMachine) { EXPECT_EQ(spin_share(60, 0.02), 1); }

TEST_F(Spinning, StopsOnABusyMachineAndReturnsAfterwards) {
  EXPECT_LT(spin_share(60, 0.5), 0.03);
  spin_share(10, 0);
  EXPECT_EQ(spin_share(60, 0), 1);
}

TEST_F(Spinning, PausesOnlyBrieflyAfterABurst) {
  spin_share(0.15, 0.5);
  const double share = spin_share(10, 0);
  EXPECT_GT(share, 0.9);
  EXPECT_LT(share, 1);
}

TEST(RunDelays, AreReadForEachThreadThatHasThem) {
  const testing::ScratchFolder folder;
  write_file(folder / "41/schedstat", "9000000000 2500000000 17\n");
  write_file(folder / "42/status", "");
  EXPECT_THAT(read_run_delays(folder.path()), ElementsAre(Pair("41", 2.5)));
  EXPECT_TRUE(read_run_delays(folder / "absent").empty());
}

}  // namespace
}  // namespace gyrus::cpu
