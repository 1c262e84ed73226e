#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "data/preparation/case_images.h"
#include "eval/reports/palette.h"
#include "eval/reports/patient/page.h"
#include "eval/scoring/lesions.h"
#include "eval/scoring/outlines.h"

namespace gyrus {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// `holds` takes mm from the grid's middle.
std::vector<Lesion> lesions_of(const Vector3& mm, const std::function<bool(double, double, double)>& holds) {
  Mask mask(Grid{{100, 100, 21}, Affine::scaling(mm)});
  for (int z = 0; z < 21; ++z) {
    for (int y = 0; y < 100; ++y) {
      for (int x = 0; x < 100; ++x)
        mask.at(x, y, z) = holds((x - 49.5) * mm[0], (y - 49.5) * mm[1], (z - 10) * mm[2]) ? kWhole : 0;
    }
  }
  return measure_lesions(RunMask(mask.voxels, mask.grid.size, whole_tumour()), mask.grid);
}

TEST(Lesions, AnEllipsoidHasItsAxesAtAnyAngleAndVoxelSize) {
  for (const Vector3& mm : {Vector3{1, 1, 1}, Vector3{0.7, 1.1, 5}}) {
    for (const double angle : {0.0, 0.5, 2.0}) {
      const auto lesions = lesions_of(mm, [&](double x, double y, double z) {
        const double along = x * std::cos(angle) + y * std::sin(angle);
        const double across = y * std::cos(angle) - x * std::sin(angle);
        return std::hypot(along / 30, across / 12, z / 8) < 1;
      });
      ASSERT_EQ(lesions.size(), 1);
      EXPECT_NEAR(lesions[0].longest.length(), 60, 1.1);
      EXPECT_NEAR(lesions[0].perpendicular.length(), 24, 1.2);
      EXPECT_NEAR(lesions[0].slice, 10, 1);
      EXPECT_NEAR(lesions[0].ml, 12.06, 0.5);
    }
  }
}

TEST(Lesions, ARingIsMeasuredAcrossItsHoleAndTwoLesionsApart) {
  const auto lesions = lesions_of({1, 1, 1}, [](double x, double y, double z) {
    const double radius = std::hypot(x + 20, y);
    return (z == 0 && radius > 16 && radius < 20) || std::hypot(x - 30, y, z) < 5;
  });
  ASSERT_EQ(lesions.size(), 2);
  EXPECT_NEAR(lesions[0].longest.length(), 40, 1);
  EXPECT_NEAR(lesions[0].perpendicular.length(), 40, 1);
  EXPECT_NEAR(lesions[1].longest.length(), 10, 1);
}

// A rectangle of sides a and b has the diagonal d, and across that a chord of d * b / a.
TEST(Lesions, ARectangleHasItsDiagonalAndTheChordAcrossIt) {
  const auto lesions = lesions_of(
      {0.5, 0.5, 1}, [](double x, double y, double) { return std::abs(x) < 20 && std::abs(y) < 10; });
  EXPECT_NEAR(lesions.at(0).longest.length(), 44.7, 0.3);
  EXPECT_NEAR(lesions.at(0).perpendicular.length(), 22.4, 0.3);
}

TEST(Outlines, PassThroughTheFacesOfVoxelsAndRoundHoles) {
  using Corner = std::array<int, 2>;
  const std::vector<std::uint8_t> one{1}, ring{1, 1, 1, 1, 0, 1, 1, 1, 1}, diagonal{1, 0, 0, 1};
  EXPECT_THAT(trace_outlines(RunMask(one, {1, 1, 1}, foreground()), 0).at(0).corners,
              ElementsAre(Corner{1, 0}, Corner{2, 1}, Corner{1, 2}, Corner{0, 1}));
  EXPECT_EQ(trace_outlines(RunMask(ring, {3, 3, 1}, foreground()), 0).size(), 2);
  EXPECT_EQ(trace_outlines(RunMask(diagonal, {2, 2, 1}, foreground()), 0).size(), 1);
}

TEST(Palette, ColourTablesAndLegendsAgree) {
  EXPECT_THAT(slicer_colour_table(brats2018_scheme()),
              HasSubstr("\n1 necrosis_and_non-enhancing_core 235 205 40 255\n2 oedema 50 155 240 255\n"
                        "4 enhancing_tumour 235 65 50 255\n"));
  EXPECT_THAT(itk_snap_colour_table(brats2023_scheme()),
              HasSubstr("\n3 235 65 50 1 1 1 \"enhancing tumour\"\n"));
  EXPECT_THAT(slicer_colour_table(parse_labels("liver=1+2,lesion=2")),
              HasSubstr("\n2 lesion 240 140 30 255"));

  const Mask mask(Grid{{4, 4, 4}}, kWhole);
  const auto legend = [&](const LabelScheme& scheme) {
    return draw_axial_slice({mask.grid}, scheme, 1, {{"", mask.voxels}}).texts.back().text;
  };
  EXPECT_EQ(legend(brats2018_scheme()), "oedema");
  EXPECT_EQ(legend(parse_labels("whole=1")), "whole tumour");
}

TEST(PatientPage, VisitsWithoutDatesAreInNaturalOrder) {
  std::vector<Visit> visits{{"p_visit10"}, {"p_visit2", "", "2024-01-10"}, {"p_visit1"}};
  sort_visits(visits);
  EXPECT_EQ(visits[0].id + visits[1].id + visits[2].id, "p_visit1p_visit2p_visit10");
}

TEST(PatientPage, EveryNameHasAPlainPageOfItsOwn) {
  EXPECT_EQ(page_name("sub-01_a"), "patients/sub-01_a.html");
  EXPECT_EQ(Path(page_name("../../a")).parent_path(), "patients");
  EXPECT_NE(page_name("a/b"), page_name("a_b"));
  EXPECT_LT(page_name(std::string(300, 'a')).size(), 200);
}

TEST(PatientPage, ShowsFewSlicesOfImagesThatMayHoldAFace) {
  const Mask mask(Grid{{40, 40, 40}, Affine::scaling({4, 4, 4})}, kWhole);
  const auto slices_shown = [&](bool has_skull) {
    CaseImages images{
        .channels = {Volume<float>(mask.grid, 1)}, .hashes = {{"t1", {}}}, .has_skull = has_skull};
    Preprocessing preprocessing;
    preprocessing.channels = {{"t1"}};
    const std::string html = visit_section({.ml = {{"whole", 1}}}, {view_case(images, preprocessing)}, mask,
                                           parse_labels("whole=1"));
    int count = 0;
    for (std::size_t at = 0; (at = html.find("data:image", at + 1)) != std::string::npos;) ++count;
    return count - 1;  // the first is there twice
  };
  EXPECT_EQ(slices_shown(false), 40);
  EXPECT_LE(slices_shown(true), 7);
}

}  // namespace
}  // namespace gyrus
