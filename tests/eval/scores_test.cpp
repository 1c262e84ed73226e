#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/error.h"
#include "base/random.h"
#include "data/images/volume.h"
#include "eval/scoring/components.h"
#include "eval/scoring/distance.h"
#include "eval/scoring/metrics.h"
#include "eval/scoring/statistics.h"

namespace gyrus {
namespace {

using Labels = Volume<std::uint8_t>;

std::ifstream open_fixture(const std::string& name) {
  std::ifstream file("tests/fixtures/" + name);
  std::string comment;
  std::getline(file, comment);
  return file;
}

bool read_pair(std::istream& file, Labels& truth, Labels& prediction) {
  Index3 size;
  Vector3 spacing;
  if (!(file >> size[0] >> size[1] >> size[2] >> spacing[0] >> spacing[1] >> spacing[2])) return false;
  for (Labels* mask : {&truth, &prediction}) {
    *mask = {};
    mask->grid = {size, Affine::scaling(spacing)};
    int runs = 0;
    file >> runs;
    for (int run = 0, length = 0; run < runs && file >> length; ++run) {
      mask->voxels.insert(mask->voxels.end(), length, run % 2 * kWhole);
    }
  }
  return true;
}

Labels boxes(const Grid& grid, const std::vector<Box>& filled, std::uint8_t flags = kWhole) {
  Labels mask(grid);
  for (const Box& box : filled) {
    for (int z = box.begin[2]; z < box.end[2]; ++z) {
      for (int y = box.begin[1]; y < box.end[1]; ++y) {
        std::fill_n(&mask.at(box.begin[0], y, z), box.size()[0], flags);
      }
    }
  }
  return mask;
}

Scores score(const Labels& truth, const Labels& prediction) {
  return score_region(truth.voxels, prediction.voxels, truth.grid, whole_tumour());
}

std::vector<Index3> points_of(const RunMask& mask) {
  std::vector<Index3> points;
  mask.for_each_row([&](int y, int z, std::span<const VoxelRun> runs) {
    for (const VoxelRun& run : runs) {
      for (int x = run.begin; x < run.end; ++x) points.push_back({x, y, z});
    }
  });
  return points;
}

RunMask speckles(const Index3& size, float share, Random& random) {
  std::vector<std::uint8_t> labels(Grid{size}.voxel_count());
  for (std::uint8_t& label : labels) label = random.uniform() < share ? kWhole | kInside : kInside;
  labels[random.below(std::ssize(labels))] = kWhole;
  return {labels, size, whole_tumour()};
}

TEST(Metrics, AgreeWithMonaiAndScipyOnUnequalSpacing) {
  std::ifstream file = open_fixture("mask_scores.txt");
  int pairs = 0;
  for (Labels truth, prediction; read_pair(file, truth, prediction); ++pairs) {
    Scores expected;
    file >> expected.dice >> expected.hd95 >> expected.lesion_dice;
    const Scores scores = score(truth, prediction);
    EXPECT_NEAR(scores.dice, expected.dice, 1e-6) << pairs;
    EXPECT_NEAR(scores.hd95, expected.hd95, 1e-4) << pairs;
    EXPECT_NEAR(scores.lesion_dice, expected.lesion_dice, 1e-9) << pairs;
  }
  EXPECT_EQ(pairs, 16);
}

TEST(Metrics, LesionDiceAgreesWithBratsEvaluationOnSeparateLesions) {
  std::ifstream file = open_fixture("lesion_scores.txt");
  int pairs = 0;
  for (Labels truth, prediction; read_pair(file, truth, prediction); ++pairs) {
    double expected = 0;
    file >> expected;
    EXPECT_NEAR(score(truth, prediction).lesion_dice, expected, 1e-9) << pairs;
  }
  EXPECT_EQ(pairs, 6);
}

TEST(Metrics, LesionsOfFiftyCubicMillimetresDoNotCount) {
  const Grid grid{{40, 10, 20}};
  const Box large{{0, 0, 0}, {5, 5, 5}};
  const Labels found = boxes(grid, {large});
  EXPECT_EQ(score(boxes(grid, {large, {{30, 0, 0}, {35, 5, 2}}}), found).lesion_dice, 1);
  EXPECT_EQ(score(boxes(grid, {large, {{30, 0, 0}, {33, 1, 17}}}), found).lesion_dice, 0.5);
  EXPECT_EQ(score(found, boxes(grid, {large, {{30, 0, 0}, {31, 1, 1}}})).lesion_dice, 0.5);
}

TEST(Metrics, EmptyMasksFollowTheConvention) {
  const Grid grid{{24, 24, 31}, Affine::scaling({10, 10, 5})};
  const Labels empty(grid);
  const Labels filled = boxes(grid, {{{1, 1, 1}, {3, 3, 3}}});
  const Scores agreed = score(empty, empty);
  EXPECT_EQ(agreed.dice, 1);
  EXPECT_EQ(agreed.hd95, 0);
  EXPECT_EQ(agreed.lesion_dice, 1);
  EXPECT_EQ(agreed.sensitivity, 1);
  EXPECT_FALSE(agreed.is_miss());
  for (const Scores& missed : {score(empty, filled), score(filled, empty)}) {
    EXPECT_EQ(missed.dice, 0);
    EXPECT_NEAR(missed.hd95, 373.13, 0.005);
    EXPECT_EQ(missed.lesion_dice, 0);
    EXPECT_EQ(missed.sensitivity, 0);
    EXPECT_TRUE(missed.is_miss());
  }
}

TEST(Metrics, CountRatesAndVolumes) {
  const Grid grid{{10, 10, 10}, Affine::scaling({1, 2, 5})};
  const Scores scores =
      score(boxes(grid, {{{0, 0, 0}, {4, 10, 10}}}), boxes(grid, {{{1, 0, 0}, {7, 10, 10}}}));
  EXPECT_DOUBLE_EQ(scores.dice, 0.6);
  EXPECT_DOUBLE_EQ(scores.sensitivity, 0.75);
  EXPECT_DOUBLE_EQ(scores.specificity, 0.5);
  EXPECT_DOUBLE_EQ(scores.truth_ml, 4);
  EXPECT_DOUBLE_EQ(scores.predicted_ml, 6);
}

TEST(Metrics, OverlapLeavesOutUnknownVoxels) {
  constexpr std::uint8_t kInCore = kWhole | kCore;
  const std::vector<std::uint8_t> truth{kInCore, kInCore, kUnlabelled | kInside, kUnlabelled, kWhole};
  const std::vector<std::uint8_t> prediction{kInCore, kWhole, kInCore, kInCore, kInCore};
  const Overlap overlap = count_overlap(truth, prediction, tumour_core());
  EXPECT_EQ(overlap.voxels, 3);
  EXPECT_EQ(overlap.dice(), 0.5);
  EXPECT_THROW(count_overlap(truth, {}, tumour_core()), Error);
}

TEST(Distances, EqualThoseOfASearchOverAllPairs) {
  for (int seed = 0; seed < 30; ++seed) {
    Random random(seed);
    Index3 size;
    Vector3 spacing;
    for (int& length : size) length = 1 + random.below(13);
    for (double& step : spacing) step = random.uniform(0.3, 5);
    const RunMask from = speckles(size, 0.2, random);
    const RunMask to = speckles(size, seed % 2 == 0 ? 0.01 : 0.2, random);
    const std::vector<Index3> targets = points_of(to);
    std::vector<double> expected;
    for (const Index3& a : points_of(from)) {
      double& nearest = expected.emplace_back(INFINITY);
      for (const Index3& b : targets) {
        nearest = std::min(nearest, std::hypot((a[0] - b[0]) * spacing[0], (a[1] - b[1]) * spacing[1],
                                               (a[2] - b[2]) * spacing[2]));
      }
    }
    std::vector<double> distances = nearest_distances(from, to, spacing);
    ASSERT_EQ(distances.size(), expected.size());
    std::sort(distances.begin(), distances.end());
    std::sort(expected.begin(), expected.end());
    for (std::size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(distances[i], expected[i], 1e-9) << seed;
  }
}

TEST(Components, EqualThoseOfAFloodFill) {
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const RunMask mask = speckles({19, 7, 6}, random.uniform(0.05, 0.25), random);
    std::vector<Index3> left = points_of(mask);
    std::vector<std::int64_t> expected;
    while (!left.empty()) {
      std::vector<Index3> reached{left.front()};
      left.erase(left.begin());
      for (std::size_t i = 0; i < reached.size(); ++i) {
        const Index3 a = reached[i];
        const auto touching = std::stable_partition(left.begin(), left.end(), [&](const Index3& b) {
          return std::max({std::abs(a[0] - b[0]), std::abs(a[1] - b[1]), std::abs(a[2] - b[2])}) > 1;
        });
        reached.insert(reached.end(), touching, left.end());
        left.erase(touching, left.end());
      }
      expected.push_back(std::ssize(reached));
    }
    EXPECT_EQ(label_components(mask).voxels, expected) << seed;
  }
}

TEST(Components, SmallOnesAreDroppedOnlyBesideALargerOne) {
  const Grid grid{{30, 10, 10}, Affine::scaling({2, 2, 2})};
  const Box large{{0, 0, 0}, {5, 5, 5}};
  const Box at_limit{{10, 0, 0}, {15, 5, 2}};
  const Box under_limit{{20, 0, 0}, {27, 7, 1}};
  const Box speck{{0, 9, 9}, {1, 10, 10}};
  const auto cleaned = [&](const std::vector<Box>& filled, std::uint8_t flags = kWhole | kCore | kEnhancing) {
    Labels mask = boxes(grid, filled, flags);
    drop_small_components(mask.voxels, grid, kSmallComponentMm3);
    return mask.voxels;
  };
  constexpr std::uint8_t kTumour = kWhole | kCore | kEnhancing;
  EXPECT_EQ(cleaned({large, at_limit, under_limit}), boxes(grid, {large, at_limit}, kTumour).voxels);
  EXPECT_EQ(cleaned({under_limit, speck}), boxes(grid, {under_limit}, kTumour).voxels);
  EXPECT_EQ(cleaned({speck}), boxes(grid, {speck}, kTumour).voxels);
  EXPECT_EQ(cleaned({}), Labels(grid).voxels);
  EXPECT_EQ(cleaned({large, speck}, kWhole | kInside)[grid.offset(0, 9, 9)], kInside);
}

TEST(Components, TheSizeThatIsDroppedSparesTheLesionsOfTheTrainingMasks) {
  const Grid grid{{40, 12, 12}, Affine::scaling({2, 2, 2})};
  const Box glioma{{0, 0, 0}, {10, 10, 10}}, speck{{11, 0, 0}, {12, 3, 1}},
      metastasis{{30, 0, 0}, {32, 2, 2}};
  const auto size_for = [&](const std::vector<Box>& filled) {
    return smallest_lesion_mm3(lesion_volumes_mm3(boxes(grid, filled, kWhole).voxels, grid));
  };
  EXPECT_EQ(size_for({glioma, speck}), 400);
  EXPECT_EQ(size_for({glioma, metastasis}), 32);
  Labels mask = boxes(grid, {glioma, speck, metastasis}, kWhole);
  const Removal removal = drop_small_components(mask.voxels, grid, 32);
  EXPECT_EQ(mask.voxels, boxes(grid, {glioma, metastasis}, kWhole).voxels);
  EXPECT_EQ(removal.components, 1);
  EXPECT_EQ(removal.mm3, 24);
}

TEST(LesionScores, FollowEachChallengesRules) {
  const Grid grid{{60, 10, 10}};
  // Cubes of 125 and 27 mm3, five voxels apart, and one of 8 mm3 far away. Only the first is found.
  const Box found{{0, 0, 0}, {5, 5, 5}};
  const Labels truth = boxes(grid, {found, {{10, 0, 0}, {13, 3, 3}}, {{50, 0, 0}, {52, 2, 2}}}, kWhole);
  const auto scores = [&](const char* challenge, const std::vector<Box>& predicted) {
    return score_region(truth.voxels, boxes(grid, predicted, kWhole).voxels, grid, whole_tumour(),
                        find_edition(challenge).lesions);
  };
  const double diagonal = std::hypot(60, 10, 10);
  EXPECT_DOUBLE_EQ(scores("glioma-2023", {found}).lesion_dice, 250.0 / 277);
  EXPECT_DOUBLE_EQ(scores("meningioma", {found}).lesion_dice, 1);
  EXPECT_DOUBLE_EQ(scores("metastases", {found}).lesion_dice, 1.0 / 3);
  EXPECT_DOUBLE_EQ(scores("metastases", {found}).lesion_hd95, 2 * diagonal / 3);
  EXPECT_DOUBLE_EQ(scores("meningioma", {{{1, 0, 0}, {6, 5, 5}}, {{30, 0, 0}, {31, 1, 1}}}).lesion_hd95,
                   (1 + diagonal) / 2);
  for (const auto& [challenge, dilations, mm3] :
       {std::tuple("glioma-2024", 3, 20), std::tuple("paediatric-2024", 5, 10)}) {
    EXPECT_EQ(find_edition(challenge).lesions.dilations, dilations);
    EXPECT_EQ(find_edition(challenge).lesions.negligible_mm3, mm3);
  }
}

TEST(LesionScores, UnlabelledVoxelsCountInNoScore) {
  const Grid grid{{20, 10, 10}};
  const Box tumour{{0, 0, 0}, {5, 5, 5}};
  Labels truth = boxes(grid, {tumour}, kWhole);
  truth.at(18, 8, 8) = kUnlabelled;
  const Scores scores = score_region(
      truth.voxels, boxes(grid, {tumour, {{18, 8, 8}, {19, 9, 9}}}, kWhole).voxels, grid, whole_tumour());
  EXPECT_EQ(scores.dice, 1);
  EXPECT_EQ(scores.lesion_dice, 1);
  EXPECT_EQ(scores.lesion_hd95, 0);
}

TEST(Statistics, RepeatedVisitsDoNotNarrowAnInterval) {
  const std::vector<double> once{0.5, 0.75, 1}, twice{0.5, 0.75, 1, 0.5, 0.75, 1};
  const Estimate by_patient = estimate_mean(twice, std::vector<std::string>{"a", "b", "c", "A", "b", "c"}, 0);
  EXPECT_EQ(by_patient.low, estimate_mean(once).low);
  EXPECT_EQ(by_patient.high, estimate_mean(once).high);
  EXPECT_GT(estimate_mean(twice).low, by_patient.low);
}

TEST(Statistics, WilcoxonAgreesWithScipy) {
  std::ifstream file = open_fixture("wilcoxon.txt");
  int samples = 0;
  double expected = 0;
  for (std::size_t count = 0; file >> expected >> count; ++samples) {
    std::vector<double> differences(count);
    for (double& difference : differences) file >> difference;
    EXPECT_NEAR(wilcoxon_p(differences) / expected, 1, 1e-9) << samples;
  }
  EXPECT_EQ(samples, 54);
}

TEST(Statistics, BootstrapIsSeededAndAsWideAsTheStandardErrorSays) {
  Random random(3);
  std::vector<double> values(400);
  for (double& value : values) value = random.normal();
  const Estimate estimate = estimate_mean(values, 1);
  EXPECT_NEAR(estimate.high - estimate.mean, 1.96 / 20, 0.012);
  EXPECT_NEAR(estimate.mean - estimate.low, 1.96 / 20, 0.012);
  EXPECT_EQ(estimate.low, estimate_mean(values, 1).low);
  EXPECT_NE(estimate.low, estimate_mean(values, 2).low);
  EXPECT_TRUE(std::isnan(estimate_mean(std::vector{0.5}).low));
}

TEST(Statistics, PairedComparisonLeavesTiesOutOfThePercentage) {
  const std::vector<double> a{5, 6, 7, 1, 2};
  const PairedComparison result = compare_paired(a, std::vector<double>{3, 3, 3, 2, 2});
  EXPECT_EQ(result.wins, 3);
  EXPECT_EQ(result.ties, 1);
  EXPECT_EQ(result.losses, 1);
  EXPECT_EQ(result.better_percent, 75);
  EXPECT_EQ(result.p, 0.125);
  EXPECT_DOUBLE_EQ(result.difference.mean, 1.6);
  EXPECT_TRUE(std::isnan(compare_paired(a, a).better_percent));
  EXPECT_EQ(compare_paired(a, a).p, 1);
  EXPECT_THROW(compare_paired(a, std::vector<double>(5, NAN)), Error);
}

}  // namespace
}  // namespace gyrus
