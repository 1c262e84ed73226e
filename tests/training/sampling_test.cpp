#include <gmock/gmock.h>

#include "data/anchors.h"
#include "data/phantom.h"
#include "tests/support/files.h"
#include "training/healthy_mirrors.h"
#include "training/pacer.h"

namespace gyrus::testing {
namespace {

Scan phantom_scan() {
  const ScratchFolder folder;
  write_phantoms(folder.path(), {.cases = 1, .size = {32, 36, 28}, .clear_share = 1});
  return load_scan(open_dataset(folder.path()).cases[0], {{Modality::kFlair}}, LabelScheme::brats2018());
}

TEST(HealthyMirrors, ShowTheOtherSideWithoutTheTumoursDeviation) {
  Scan scan = phantom_scan();
  std::vector<std::int16_t> voxels = scan.voxels.to_vector();
  std::vector<std::uint8_t> labels = scan.labels.to_vector();
  // A bright tumour on one side, which has halved every other z-score.
  for (std::int16_t& voxel : voxels) voxel /= 2;
  const std::int64_t tumour = scan.grid().offset(5, 15, 12),
                     opposite = scan.grid().offset(scan.size[0] - 6, 15, 12);
  voxels[tumour] = 30000;
  labels[tumour] |= kWhole;
  const int healthy = scan.voxels[opposite];
  scan.voxels = voxels;
  scan.labels = labels;

  std::vector<Example> examples{{scan, Grade::kHigh}};
  const HealthyMirrors mirrors(examples, Normalisation::kInterior);
  const Example& mirror = mirrors.with_examples().back();
  ASSERT_TRUE(mirror.is_mirror);
  EXPECT_EQ(mirror.labels[tumour], kBrain);
  EXPECT_EQ(mirror.scan->voxels[tumour], mirror.scan->voxels[opposite]);
  EXPECT_NEAR(mirror.scan->voxels[tumour] * kVoxelUnit, healthy * kVoxelUnit, 0.2);

  labels[opposite] |= kWhole;
  examples[0].labels = labels;
  EXPECT_EQ(HealthyMirrors(examples, Normalisation::kInterior).with_examples().size(), 1U);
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

}  // namespace
}  // namespace gyrus::testing
