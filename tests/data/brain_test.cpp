// Finding the brain, and refusing what is none.
#include <gmock/gmock.h>

#include <cstring>

#include "data/images/gzip.h"
#include "tests/data/samples.h"
#include "tests/support/spoilt_images.h"

namespace gyrus::testing {
namespace {

using ::testing::HasSubstr;

class Brains : public ::testing::Test {
 protected:
  using Change = std::function<Volume<float>(const Volume<float>&, int channel)>;

  Scan load(const Change& change, const Preprocessing& preprocessing = kAllModalities) const {
    std::vector<Volume<float>> images(4);
    for (int c = 0; c < 4; ++c) images[c] = change(clean_[c], c);
    return load_scan(store_case(folder_.path(), images), preprocessing);
  }
  std::string refused(const Change& change) const {
    return refusal([&] { load(change); });
  }
  static Volume<float> same(const Volume<float>& image, int) { return image; }

  // The z-score of a bright voxel of FLAIR, which lies in the tumour.
  static double tumour_score(const Scan& scan) {
    std::vector<int> flair;
    for (std::size_t i = 0; i < scan.voxels.size(); i += 4) flair.push_back(scan.voxels[i]);
    std::ranges::sort(flair, std::greater());
    return flair[200] * kVoxelUnit;
  }
  static int largest_difference(const Scan& a, const Scan& b) {
    int largest = 0;
    for (std::size_t i = 0; i < a.voxels.size(); ++i)
      largest = std::max(largest, std::abs(a.voxels[i] - b.voxels[i]));
    return largest;
  }

  const std::vector<Volume<float>> clean_ = small_brain({40, 44, 36}, {4, 4, 4});
  ScratchFolder folder_;
};

TEST_F(Brains, ScaleOffsetAxisOrderPaddingAndBackgroundNoiseChangeNothing) {
  for (const Normalisation normalisation : {Normalisation::kInterior, Normalisation::kWithRim}) {
    const Preprocessing preprocessing = all_modalities(normalisation);
    const Scan expected = load(same, preprocessing);
    for (int seed = 0; seed < 6; ++seed) {
      Random random(seed);
      const Scan scan = load([&](const Volume<float>& image,
                                 int c) { return shuffle_axes(spoil(image, Random(seed, c)), random); },
                             preprocessing);
      ASSERT_EQ(scan.size, expected.size) << seed;
      EXPECT_EQ(scan.labels, expected.labels) << seed;
      EXPECT_LE(largest_difference(scan, expected), 2) << seed;
    }
  }
}

TEST_F(Brains, TheRimThatInterpolationLeavesDoesNotMoveTheScores) {
  for (const std::vector<float>& weights : {kLinear, kLanczos}) {
    const double masked = tumour_score(load(
        [&](const Volume<float>& image, int) { return masked_again(shift_half(image, weights), image); }));
    const auto shifted = [&](const Volume<float>& image, int) { return shift_half(image, weights); };
    EXPECT_NEAR(tumour_score(load(shifted)), masked, 0.03 * masked);
    EXPECT_LT(tumour_score(load(shifted, all_modalities(Normalisation::kNonZero))), 0.8 * masked);
  }
}

TEST_F(Brains, AZScoreWithinTheBrainOrHugeValuesChangeNothing) {
  const Scan expected = load(same);
  for (const auto& [shift, scale] : {std::pair(-400.5F, 0.01F), std::pair(0.0F, 1e34F)}) {
    const Scan scan = load([shift = shift, scale = scale](Volume<float> image, int) {
      for (float& value : image.voxels) value = value == 0 ? 0 : (value + shift) * scale;
      return image;
    });
    ASSERT_EQ(scan.labels, expected.labels) << scale;
    EXPECT_LE(largest_difference(scan, expected), 1) << scale;
  }
}

TEST_F(Brains, NoiseWhereAModalityHasNoCoverageIsNotTissue) {
  const auto partial = [](Volume<float> image, int c) {
    if (c == 0) std::fill_n(image.voxels.begin(), image.grid.offset(0, 0, 14), 0);
    return image;
  };
  const double expected = tumour_score(load(partial));
  EXPECT_NEAR(tumour_score(load(
                  [&](const Volume<float>& image, int c) { return spoil(partial(image, c), Random(1, c)); })),
              expected, 0.02 * expected);
}

TEST_F(Brains, WhatCannotGiveAMaskIsRefusedByName) {
  EXPECT_THAT(refused([](Volume<float> image, int) {
                for (float& value : image.voxels) value = value != 0 ? 100 : 0;
                return image;
              }),
              HasSubstr("is constant"));
  EXPECT_THAT(refused([&](const Volume<float>& image, int c) { return c == 2 ? clean_[1] : image; }),
              HasSubstr("the same image as its t1 and its t1ce"));
  EXPECT_THAT(refused([](const Volume<float>& image, int c) {
                return c == 0 ? realign(realign(image, image.grid.cropped({{0, 0, 18}, {40, 44, 19}})),
                                        image.grid)
                              : image;
              }),
              HasSubstr("covers only"));
  EXPECT_THAT(refused([](Volume<float> image, int) {
                image.grid.to_world = Affine::scaling({0.1, 0.1, 0.1});
                return image;
              }),
              HasSubstr("too small for a brain"));
}

TEST_F(Brains, AHeadIsRefusedUnlessTheModelTakesHeads) {
  const auto head = [](const Volume<float>& image, int) { return with_skull(image); };
  EXPECT_THAT(refused(head), HasSubstr("not skull-stripped"));
  EXPECT_TRUE(load(head, {.channels = {{"t1"}}, .anatomy = Anatomy::kHead}).has_skull);
  // A child's head is no larger than an adult's brain.
  EXPECT_THAT(refused([](const Volume<float>& image, int) {
                Volume<float> small = with_skull(image);
                small.grid.to_world = Affine::scaling({3.2, 3.2, 3.2});
                return small;
              }),
              HasSubstr("not skull-stripped"));
}

TEST_F(Brains, RealHeadsAreToldFromStrippedBrains) {
  if (!real_data()) GTEST_SKIP() << "GYRUS_TEST_DATA is not set";
  for (const char* set : {"heads", "raw/lgg-native", "tumour-free/clear2"}) {
    for (const Path& file : std::filesystem::directory_iterator(*real_data() / set)) {
      if (nifti_stem(file).empty() || nifti_stem(file).ends_with("_brain")) continue;
      const Scan scan =
          load_scan(loose_files({{"t1", file}}).cases[0], {.channels = {{"t1"}}, .anatomy = Anatomy::kHead});
      EXPECT_EQ(scan.has_skull, std::string(set) == "heads") << file;
    }
  }
}

TEST_F(Brains, ContentOutlastsStorageButNotAnotherScan) {
  const Content original = load(same).content();
  Random random(1);
  const auto is_copy = [&](const Change& change) { return share_an_image(load(change).content(), original); };
  EXPECT_TRUE(is_copy([&](const Volume<float>& image, int) {
    return shuffle_axes(realign(image, image.grid.cropped({{-3, 0, -1}, {41, 44, 36}})), random);
  }));
  EXPECT_TRUE(is_copy([](Volume<float> image, int) {
    image.grid.to_world = Affine::scaling({4, 4, 4});
    return image;
  }));
  EXPECT_FALSE(is_copy([](Volume<float> image, int) {
    image.at(20, 22, 18) += 1;
    return image;
  }));
}

TEST_F(Brains, UnlabelledVoxelsStayUnknownAtAnySpacing) {
  std::vector<Volume<float>> images = clean_;
  for (int z = 0; z < 36; ++z) std::fill_n(&images[4].at(0, 0, z), 40 * 22, 9);
  const Case scan_case = store_case(folder_.path(), images);
  for (const float mm : {4.0F, 6.0F}) {
    const Scan scan = load_scan(scan_case, {channels_named({"flair"}), Spacing{mm, mm, mm}},
                                parse_labels("whole=1+2+4,unlabelled=9"));
    const auto label = [&](int y) {
      return scan.labels[scan.grid().offset(scan.size[0] / 2, y, scan.size[2] / 2)];
    };
    EXPECT_EQ(label(3), kInside | kUnlabelled);
    EXPECT_EQ(label(scan.size[1] - 3), kInside);
  }
}

TEST_F(Brains, AnOffsetInsideTheHeaderAndLongPaddingAreRead) {
  const std::string bytes = read_file(store(folder_ / "image", {clean_[0]}), 1 << 24);
  for (const float offset : {0.0F, 12.0F, 348.0F}) {
    std::string changed = bytes;
    std::memcpy(&changed[108], &offset, sizeof offset);
    EXPECT_EQ(NiftiImage(changed, "image").read_frame().voxels, clean_[0].voxels) << offset;
  }
  std::string padded = gzip(bytes + std::string(3 << 20, 'x'));
  EXPECT_EQ(NiftiImage(padded, "image").read_frame().voxels, clean_[0].voxels);
  padded[padded.size() - 6] ^= 1;
  EXPECT_THAT(refusal([&] { NiftiImage(padded, "image"); }), HasSubstr("corrupt"));
}

}  // namespace
}  // namespace gyrus::testing
