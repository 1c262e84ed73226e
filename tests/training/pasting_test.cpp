#include "training/weak/pasting.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "data/region.h"

namespace gyrus {
namespace {

constexpr std::int16_t kTissue = -1000, kTumour = 6000;

// An even cube of tissue in one channel, with a bright cube of tumour in its middle or without.
Scan cube(bool has_tumour) {
  constexpr int kSide = 24;
  const Grid grid{{kSide, kSide, kSide}};
  std::vector<std::int16_t> voxels(grid.voxel_count(), kTissue);
  std::vector<std::uint8_t> labels(voxels.size(), kInside);
  for (int i = 0; i < 8 * 8 * 8 && has_tumour; ++i) {
    const std::int64_t voxel = grid.offset(8 + i % 8, 8 + i / 8 % 8, 8 + i / 64);
    voxels[voxel] = kTumour;
    labels[voxel] = kInside | kWhole;
  }
  return {.size = grid.size,
          .channels = 1,
          .voxels = std::move(voxels),
          .labels = std::move(labels),
          .slices = std::vector(kSide, has_tumour ? SliceLabel::kDrawn : SliceLabel::kClear),
          .hashes = {{"flair", {}}}};
}

TEST(Pasting, LabelsMoveWithTheirTumour) {
  const Scan donor = cube(true), healthy = cube(false);
  const std::vector<Example> examples{{donor, Grade::kUnknown}, {healthy, Grade::kUnknown}};
  for (int seed = 0; seed < 20; ++seed) {
    const std::vector<Scan> copies = paste_tumours(examples, seed);
    ASSERT_EQ(copies.size(), 2U);
    for (const Scan& copy : copies) {
      EXPECT_GT(foreground().count(copy.labels), 150);
      for (std::size_t i = 0; i < copy.labels.size(); ++i)
        ASSERT_TRUE(is_unlabelled(copy.labels[i]) || is_foreground(copy.labels[i]) == (copy.voxels[i] > 0))
            << seed;
    }
    EXPECT_TRUE(std::ranges::equal(paste_tumours(examples, seed)[0].voxels, copies[0].voxels));
  }
}

TEST(Pasting, NeedsADonorWithEveryChannelOfItsHost) {
  const Scan donor = cube(true);
  Scan healthy = cube(false);
  EXPECT_TRUE(paste_tumours(std::vector<Example>{{healthy, Grade::kUnknown}}, 0).empty());
  healthy.hashes["t2"] = {};
  EXPECT_EQ(
      paste_tumours(std::vector<Example>{{donor, Grade::kUnknown}, {healthy, Grade::kUnknown}}, 0).size(),
      1U);
}

}  // namespace
}  // namespace gyrus
