#include "eval/prediction/confidence.h"

#include <gmock/gmock.h>

namespace gyrus {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Optional;

const Grid kCentimetres{{5, 5, 5}, Affine::scaling({10, 10, 10})};

std::vector<std::uint8_t> mask_of(int millilitres) {
  std::vector<std::uint8_t> labels(kCentimetres.voxel_count());
  std::fill_n(labels.begin(), millilitres, 3);
  return labels;
}

TEST(Confidence, ThePeakIsThatOfTheFirstRegion) {
  const std::vector<float> logits{-3, 9, -2, 8, -4, 7};
  EXPECT_EQ(peak_logit(logits, 2), -2);
  EXPECT_EQ(peak_logit(logits, 1), 9);
}

TEST(Confidence, CalibrationSpansTheTumoursAndSkipsHealthyCases) {
  EXPECT_THAT(calibration_cases({30, 0, 10, 20}), ElementsAre(2, 3, 0));
  std::vector<std::int64_t> falling;
  for (int voxels = 17; voxels >= 0; --voxels) falling.push_back(voxels);
  EXPECT_THAT(calibration_cases(falling), ElementsAre(16, 14, 12, 10, 8, 6, 4, 2, 0));
}

TEST(Confidence, TheLeastPeakFollowsTheModelAndSparesItsFaintestCase) {
  EXPECT_FLOAT_EQ(least_peak_logit({25, 12, 16, 14, 20}), 8);
  EXPECT_FLOAT_EQ(least_peak_logit({12.5F, 6, 8, 7, 10}), 4);
  EXPECT_FLOAT_EQ(least_peak_logit({25, 3, 16, 14, 20}), 2.1F);
}

TEST(Confidence, NothingIsDoubtedAfterFewCasesOrAMissedOne) {
  EXPECT_EQ(least_peak_logit({25, 12, 16, 14}), 0);
  EXPECT_EQ(least_peak_logit({25, -1, 16, 14, 20}), 0);
}

TEST(Confidence, ADoubtfulMaskIsClearedAndReported) {
  std::vector<std::uint8_t> labels = mask_of(5);
  EXPECT_THAT(drop_doubtful_mask(labels, kCentimetres, {.peak = 4, .least_peak = 8}),
              Optional(AllOf(HasSubstr("5.000 ml"), HasSubstr("is 4.0"), HasSubstr("needs 8.0"))));
  EXPECT_THAT(labels, Each(0));
}

TEST(Confidence, OtherMasksStandWithoutANote) {
  const auto stands = [](int millilitres, Confidence confidence) {
    std::vector<std::uint8_t> labels = mask_of(millilitres);
    return !drop_doubtful_mask(labels, kCentimetres, confidence) && labels == mask_of(millilitres);
  };
  EXPECT_TRUE(stands(1, {.peak = 9, .least_peak = 8}));
  EXPECT_TRUE(stands(26, {.peak = 4, .least_peak = 8}));
  EXPECT_TRUE(stands(5, {.peak = 0.1F, .least_peak = 0}));  // a model that was not calibrated
  EXPECT_TRUE(stands(0, {.peak = -2, .least_peak = 8}));
}

}  // namespace
}  // namespace gyrus
