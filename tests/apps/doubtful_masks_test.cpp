// The least peak logit on its way from `train`, through the model file, to `predict`.
#include "tests/apps/workspace.h"

namespace gyrus::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

using DoubtfulMasks = Commands;

TEST_F(DoubtfulMasks, TrainingSetsALimitThatItsTumoursPassAndPredictApplies) {
  run("train data --out run --spacing 5 --crop 16 --batch 4 --steps 200");
  Model model = read_model("run/model.h5");
  ASSERT_GT(model.spec.least_peak_logit, 0);
  run("predict data --model run --out masks");
  EXPECT_THAT(text_of("masks/volumes.csv"), Not(HasSubstr("doubtful")));

  // Against a limit that nothing reaches, only the tumours over 25 ml stand.
  model.spec.least_peak_logit = 1000;
  // The same voxels at 0.75 of their size hold tumours on both sides of that.
  constexpr float kSmaller = 0.75F;
  for (float& mm : model.spec.task.preprocessing.spacing.value()) mm *= kSmaller;
  for (const Case& scan_case : open_dataset("data").cases) {
    copy_case(scan_case.id, Path("small") / scan_case.id, [](Volume<float> image) {
      image.grid.to_world = Affine::scaling({kSmaller, kSmaller, kSmaller}) * image.grid.to_world;
      return image;
    });
  }
  write_model("strict.h5", model);
  run("predict small --model strict.h5 --out strict");
  run("predict small --model strict.h5 --out kept --no-post-process");
  EXPECT_THAT(text_of("strict/volumes.csv"), HasSubstr("doubtful"));
  int cleared = 0;
  for (const Case& scan_case : open_dataset("data").cases) {
    const Mask kept = predicted_mask("kept", scan_case.id);
    const auto marked = std::ranges::count_if(kept.voxels, [](std::uint8_t label) { return label != 0; });
    EXPECT_GT(marked, 0);
    if (static_cast<double>(marked) * kept.grid.voxel_mm3() > 25'000) {
      EXPECT_GT(foreground().count(predicted_mask("strict", scan_case.id).voxels), 0);
      continue;
    }
    EXPECT_THAT(predicted_mask("strict", scan_case.id).voxels, Each(0));
    ++cleared;
  }
  EXPECT_GT(cleared, 0);
  EXPECT_LT(cleared, 6);
}

}  // namespace
}  // namespace gyrus::testing
