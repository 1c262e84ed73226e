#include <gmock/gmock.h>

#include "data/phantoms/phantom.h"
#include "data/sampling/anchors.h"
#include "tests/support/files.h"
#include "training/run/pacer.h"

namespace gyrus::testing {
namespace {

Scan phantom_scan() {
  const ScratchFolder folder;
  write_phantoms(folder.path(), {.cases = 1, .size = {32, 36, 28}, .clear_share = 1});
  return load_scan(open_dataset(folder.path()).cases[0], {channels_named({"flair"})}, brats2018_scheme());
}

TEST(Crops, TakeNoMoreMemoryForMoreCases) {
  const Scan scan = phantom_scan();
  const std::vector<Example> examples(2000, {scan, Grade::kHigh});
  const std::vector<op::Anchor> anchors = random_crops(examples, 0).other.anchors;
  EXPECT_LE(anchors.size(), kMostCrops);
  EXPECT_EQ(anchors.back().volume, 1999);
}

// On a clock of its own: the machine changes its speed by `factor` after half of the time.
TEST(Pacer, EndsOnTimeAndItsRevisionsRepeatTheRun) {
  for (const double factor : {0.4, 1.0, 2.0}) {
    std::vector<Revision> recorded;
    Pacer live({}, TimeBudget{.seconds = 300, .planned_steps = 9000},
               [&](const auto& all) { recorded = all; });
    live.begin_phase(0, 9000, 0);
    std::map<int, int> plans;
    double seconds = 0;
    int step = 0;
    for (int steps = 9000; step < steps;) {
      seconds += 1 / (seconds < 150 ? 33 : 33 * factor);
      if (++step % 50 == 0) plans[step] = steps = live.steps_after(step, seconds);
    }
    EXPECT_NEAR(seconds, 300, 6) << factor;

    Pacer again(recorded, std::nullopt, {});
    again.begin_phase(0, 9000, 0);
    for (const auto& [done, steps] : plans) EXPECT_EQ(again.steps_after(done, 0), steps);
  }
}

TEST(Pacer, LeavesTrainingHalfOfTheTimeWhenScoringWouldTakeItAll) {
  Pacer pacer({}, TimeBudget{.seconds = 1000, .planned_steps = 500, .closing_steps = 2000},
              [](const auto&) {});
  pacer.begin_phase(0, 500, 0);
  // A step takes a second.
  for (int step = 1; step < 500; ++step) ASSERT_EQ(pacer.steps_after(step, step), 500) << step;
}

}  // namespace
}  // namespace gyrus::testing
