// What the slice labels say about a model's marks.
#include <gtest/gtest.h>

#include <algorithm>

#include "data/brain/tumour.h"
#include "training/weak/main_pieces.h"
#include "training/weak/model_labels.h"

namespace gyrus {
namespace {

constexpr int kSide = 24;
const Grid kGrid{{kSide, kSide, kSide}};  // of 1 mm

struct Cube {
  Index3 corner;
  int side;
};
constexpr Cube kTumour{{2, 2, 4}, 8}, kBeside{{16, 16, 6}, 4}, kAbove{{16, 16, 18}, 3};
constexpr OutlineRules kGliomas{.stands_out = true, .is_main_pieces = true};

template <class T>
std::vector<T> paint(T outside, T inside, std::initializer_list<Cube> cubes) {
  std::vector<T> values(kGrid.voxel_count(), outside);
  for (const auto& [corner, side] : cubes) {
    for (int i = 0; i < side * side * side; ++i)
      values[kGrid.offset(corner[0] + i % side, corner[1] + i / side % side, corner[2] + i / side / side)] =
          inside;
  }
  return values;
}

std::vector<std::uint8_t> mask_of(std::initializer_list<Cube> cubes) {
  return paint<std::uint8_t>(0, kWhole, cubes);
}

// The `bright` cubes stand out, and the slices of the `tumours` are known to have one, but are not drawn.
Scan undrawn_scan(std::initializer_list<Cube> bright, std::initializer_list<Cube> tumours) {
  std::vector slices(kSide, SliceLabel::kClear);
  std::vector<std::uint8_t> labels(kGrid.voxel_count(), kInside);
  for (const auto& [corner, side] : tumours) {
    std::fill_n(&slices[corner[2]], side, SliceLabel::kTumour);
    std::fill_n(&labels[kGrid.offset(0, 0, corner[2])], side * kSide * kSide, kInside | kUnlabelled);
  }
  return {.size = kGrid.size,
          .spacing = {1, 1, 1},
          .channels = 1,
          .voxels = paint<std::int16_t>(-1000, 6000, bright),
          .labels = std::move(labels),
          .slices = slices,
          .source = kGrid};
}

ModelMarks marks_on(std::initializer_list<Cube> cubes) {
  return {paint(-8.0F, 8.0F, cubes), std::vector(kGrid.voxel_count(), kAnyForeground)};
}

TEST(MainPieces, AreThoseThatExplainFurtherSlices) {
  std::vector<std::uint8_t> mask = mask_of({kTumour, kBeside, kAbove});
  keep_main_pieces(mask, kGrid.size);
  EXPECT_EQ(mask, mask_of({kTumour, kAbove}));
}

TEST(MainPieces, AreNoRuleWhereRealContoursBreakIt) {
  Scan scan = undrawn_scan({}, {});
  scan.slices[6] = SliceLabel::kDrawn;
  const auto holds_for = [&](std::initializer_list<Cube> cubes) {
    scan.labels = mask_of(cubes);
    return contours_are_main_pieces(std::vector{Example(scan, Grade::kUnknown)});
  };
  EXPECT_TRUE(holds_for({kTumour, kAbove}));
  EXPECT_FALSE(holds_for({kTumour, kBeside}));
}

TEST(ModelLabels, TurnStrayMarksIntoBackgroundToLearnFrom) {
  const Scan scan = undrawn_scan({kTumour, kBeside}, {kTumour});
  const ModelMarks marks = marks_on({kTumour, kBeside, kAbove});
  Example example(scan, Grade::kUnknown), with_several = example;
  add_model_labels(example, marks, kGliomas);
  add_model_labels(with_several, marks, {.stands_out = true});
  EXPECT_TRUE(is_foreground(example.labels[kGrid.offset(5, 5, 7)]));
  EXPECT_EQ(example.labels[kGrid.offset(17, 17, 7)], kInside);
  EXPECT_TRUE(is_foreground(with_several.labels[kGrid.offset(17, 17, 7)]));

  const Labelling mistakes = false_marks(example, marks).labels;
  const auto strays = mask_of({kBeside, kAbove}), tumour = mask_of({kTumour}),
             middle = mask_of({{{3, 3, 5}, 6}});
  for (std::size_t i = 0; i < mistakes.size(); ++i) {
    if (tumour[i] != middle[i]) continue;  // the outline rounds a cube's edges
    ASSERT_EQ(mistakes[i], strays[i] != 0 ? kInside : kUnlabelled) << i;
  }
}

TEST(ModelLabels, LeaveOutAnOrganThatOnlyLooksAlike) {
  const Cube twin{{12, 12, 4}, 8};
  const Scan scan = undrawn_scan({kTumour, twin}, {kTumour});
  Example example(scan, Grade::kUnknown);
  add_model_labels(example, marks_on({kTumour}), {});
  EXPECT_EQ(example.labels.to_vector(), paint<std::uint8_t>(kInside, kInside | kAnyForeground, {kTumour}));
}

TEST(ModelMarks, NameAPartOnlyWhereTheModelIsSure) {
  Task task;
  task.targets = tumour_regions();
  // (whole, core, enhancing) of three voxels
  const ModelMarks marks = read_marks(task, {-3, 5, 5, 4, -5, -5, 4, 0.5F, -5});
  EXPECT_EQ(marks.logits, (std::vector<float>{-3, 4, 4}));
  EXPECT_EQ(marks.classes, (std::vector<std::uint8_t>{kWhole | kCore | kEnhancing, kWhole, kAnyForeground}));
}

}  // namespace
}  // namespace gyrus
