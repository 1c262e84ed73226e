#include "data/registration/registration.h"

#include <gmock/gmock.h>
#include <omp.h>

#include <cmath>
#include <numbers>
#include <sstream>

#include "data/images/image.h"
#include "data/parallel.h"
#include "data/phantoms/phantom_anatomy.h"
#include "data/registration/itk_transform.h"
#include "data/registration/motion.h"
#include "data/registration/warp.h"
#include "tests/support/files.h"

namespace gyrus::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

enum Contrast : std::uint8_t { kFlair, kT1, kT1ce, kT2 };

Grid centred_grid(const Index3& size, const Vector3& spacing) {
  Vector3 first{};
  for (int a = 0; a < 3; ++a) first[a] = -spacing[a] * (size[a] - 1) / 2;
  return {size, Affine::scaling(spacing, first)};
}

const Grid kSmall = centred_grid({40, 48, 32}, {4, 3.75, 4.375});

Volume<float> phantom(Contrast contrast, const Grid& grid = kSmall, int seed = 1) {
  const Phantom drawn = draw_phantom(grid, Random(seed), true, 1);
  Volume<float> image(grid);
  std::ranges::copy(drawn.images[contrast].voxels, image.voxels.begin());
  return image;
}

// Calls visit(point, value) for each voxel.
template <class Image, class Visit>
void each_voxel(Image& image, const Visit& visit) {
  for (int z = 0; z < image.grid.size[2]; ++z) {
    for (int y = 0; y < image.grid.size[1]; ++y) {
      for (int x = 0; x < image.grid.size[0]; ++x)
        visit(image.grid.to_world({1.0 * x, 1.0 * y, 1.0 * z}), image.at(x, y, z));
    }
  }
}

// A turn about a random axis through the origin, and a shift in a random direction.
Affine random_motion(Random& random, double degrees, double mm) {
  rigid::Step step{};
  for (double& part : step) part = random.normal();
  const double shift = std::hypot(step[0], step[1], step[2]), turn = std::hypot(step[3], step[4], step[5]);
  for (int a = 0; a < 3; ++a) {
    step[a] *= mm / shift;
    step[3 + a] *= degrees * std::numbers::pi / 180 / turn;
  }
  return rigid::motion_of(step, {.radius = 1});
}

Volume<float> moved(Volume<float> image, const Affine& motion) {
  image.grid.to_world = motion * image.grid.to_world;
  return image;
}

// The mean distance between where two maps put the voxels of `brain` that are not 0, in mm.
double mean_error(const Affine& found, const Affine& truth, const Volume<float>& brain) {
  double sum = 0, count = 0;
  each_voxel(brain, [&](const Vector3& point, float value) {
    if (value == 0) return;
    sum += rigid::distance(found(point), truth(point));
    ++count;
  });
  return sum / count;
}

// Of the registration of two aligned images, once the second's header is moved.
double error_after(const Affine& motion, const Volume<float>& fixed, const Volume<float>& moving) {
  static const Volume<float> brain = phantom(kFlair);
  return mean_error(register_rigidly(fixed, moved(moving, motion), "moving").to_moving, motion, brain);
}

std::string refusal_of(const Volume<float>& fixed, const Volume<float>& moving) {
  return refusal([&] { register_rigidly(fixed, moving, "moving.nii"); });
}

// Reads a .tfm file's affine map, y = M (x - centre) + centre + shift in LPS, as a map in RAS.
Affine parse_itk(const std::string& text) {
  std::istringstream parameters(text.substr(text.find("\nParameters:") + 12));
  std::istringstream fixed(text.substr(text.find("\nFixedParameters:") + 17));
  Affine map;
  for (auto& row : map.rows) parameters >> row[0] >> row[1] >> row[2];
  for (auto& row : map.rows) parameters >> row[3];
  Vector3 centre{};
  fixed >> centre[0] >> centre[1] >> centre[2];
  const Affine from_centre = Affine::scaling({-1, -1, 1}) * Affine::scaling({1, 1, 1}, centre);
  return from_centre * map * from_centre.inverse();
}

TEST(Registration, LeavesAnAlignedPairWhereItIs) {
  const Volume<float> flair = phantom(kFlair);
  for (const Contrast contrast : {kFlair, kT1, kT1ce, kT2})
    EXPECT_LT(error_after({}, flair, phantom(contrast)), 0.1);
}

TEST(Registration, FindsAndReportsMotionUpToTheLimit) {
  Random random(1);
  const Volume<float> flair = phantom(kFlair);
  for (const Contrast contrast : {kT1, kT1ce, kT2}) {
    const Affine motion = random_motion(random, 15, 20);
    const Registration found = register_rigidly(flair, moved(phantom(contrast), motion), "moving");
    EXPECT_LT(mean_error(found.to_moving, motion, flair), 0.1);
    EXPECT_NEAR(found.turn_deg, 15, 0.2);
    EXPECT_NEAR(found.shift_mm, 20, 0.5);
    EXPECT_GT(found.similarity, 1.1);
    EXPECT_LT(found.similarity, 2);
  }
}

TEST(Registration, TakesThickObliqueSlicesThatCoverPartOfTheBrain) {
  Random random(2);
  Grid slab = centred_grid({64, 72, 10}, {-2.5, 2.5, 6.5});
  slab.to_world = random_motion(random, 25, 10) * slab.to_world;
  const Volume<float> whole = phantom(kFlair), part = phantom(kT2, slab);
  EXPECT_LT(error_after(random_motion(random, 15, 20), whole, part), 0.5);
  EXPECT_LT(error_after(random_motion(random, 15, 20), part, whole), 0.5);
}

TEST(Registration, MatchesAStrippedBrainWithAHead) {
  Random random(3);
  Volume<float> head = phantom(kT1, centred_grid({50, 56, 46}, {4, 4, 4}));
  const float fat = std::ranges::max(head.voxels) * 1.5F;
  each_voxel(head, [&](const Vector3& point, float& value) {
    const double depth = std::hypot(point[0] / 85, point[1] / 100, point[2] / 80);
    if (value == 0) value = fat * (random.uniform(0, 0.03F) + (depth > 0.87 && depth < 1 ? 1 : 0));
  });
  const Volume<float> brain = phantom(kFlair);
  EXPECT_LT(error_after(random_motion(random, 15, 20), brain, head), 0.5);
  EXPECT_LT(error_after(random_motion(random, 15, 20), head, brain), 0.5);
}

TEST(Registration, TakesAnyIntensityScale) {
  Random random(4);
  const Volume<float> flair = phantom(kFlair), t1 = phantom(kT1);
  const float brightest = std::ranges::max(t1.voxels);
  const std::vector<std::function<float(float)>> scales{
      [](float value) { return value * 1e-9F; }, [](float value) { return value * 1e9F; },
      [](float value) { return value - 1024; }, [](float value) { return -value; },
      [&](float value) { return value == 0 ? 0 : value / brightest - 0.6F; }};
  for (const auto& scale : scales) {
    Volume<float> scaled = t1;
    for (float& value : scaled.voxels) value = scale(value);
    EXPECT_LT(error_after(random_motion(random, 15, 20), flair, scaled), 0.2);
  }
}

TEST(Registration, FindsAnImageWhoseOriginIsLost) {
  Random random(5);
  EXPECT_LT(error_after(random_motion(random, 10, 400), phantom(kFlair), phantom(kT1)), 0.1);
}

TEST(Registration, GivesTheSameBitsOnAnyThreads) {
  Random random(6);
  const Volume<float> fixed = phantom(kFlair), moving = moved(phantom(kT2), random_motion(random, 10, 10));
  const auto rows = [&] { return register_rigidly(fixed, moving, "moving").to_moving.rows; };
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const auto alone = rows();
  omp_set_num_threads(3);
  EXPECT_EQ(rows(), alone);
  parallel_for(2, [&](int) { EXPECT_EQ(rows(), alone); });
  omp_set_num_threads(threads);
}

TEST(Registration, RefusesABlankImage) {
  const Volume<float> flair = phantom(kFlair), blank(kSmall, 7);
  EXPECT_THAT(refusal_of(flair, blank), AllOf(StartsWith("moving.nii: "), HasSubstr("it is blank")));
  EXPECT_THAT(refusal_of(blank, flair),
              AllOf(StartsWith("moving.nii: "), HasSubstr("the first image is blank")));
}

TEST(Registration, RefusesNoise) {
  Random random(7);
  Volume<float> noise(kSmall);
  for (float& value : noise.voxels) value = random.normal();
  EXPECT_THAT(refusal_of(phantom(kFlair), noise), AllOf(StartsWith("moving.nii: "), HasSubstr("only noise")));
}

TEST(Registration, RefusesImagesWithTooLittleInCommon) {
  const Volume<float> axial = phantom(kFlair, centred_grid({40, 48, 3}, {4, 4, 2}));
  const Volume<float> sagittal = phantom(kT1, centred_grid({3, 48, 32}, {2, 4, 4}));
  EXPECT_THAT(refusal_of(axial, sagittal), StartsWith("moving.nii: cannot be aligned"));
}

TEST(Registration, RefusesMotionFarPastTheLimit) {
  Random random(8);
  for (const double degrees : {45, 100}) {
    EXPECT_THAT(refusal_of(phantom(kFlair), moved(phantom(kT1), random_motion(random, degrees, 0))),
                AllOf(StartsWith("moving.nii: "), HasSubstr("turned by")));
  }
}

Volume<float> real_scan(const std::string& name) {
  return read_image(*real_data() / (name + ".nii.gz"))->read_frame();
}

TEST(Registration, MatchesTheReferenceTransformsOfARealStudy) {
  if (!real_data()) GTEST_SKIP() << "GYRUS_TEST_DATA is not set";
  const Volume<float> flair = real_scan("raw/ms-native/ms_flair"),
                      brain = real_scan("heads/ms04a_flair_brain");
  Random random(9);
  for (const std::string contrast : {"t1", "t2"}) {
    const Volume<float> other = real_scan("raw/ms-native/ms_" + contrast);
    const Affine reference =
        parse_itk(read_file(*real_data() / "raw/references" / ("ms-native_" + contrast + ".txt"), 1 << 12));
    for (int i = 0; i < 4; ++i) {
      const Affine motion = i == 0 ? Affine{} : random_motion(random, 15, 20);
      const Registration found = register_rigidly(flair, moved(other, motion), contrast);
      EXPECT_LT(mean_error(found.to_moving, motion * reference, brain), 1) << contrast << ", motion " << i;
    }
  }
}

TEST(Registration, RefusesAnotherPatientsHead) {
  if (!real_data()) GTEST_SKIP() << "GYRUS_TEST_DATA is not set";
  EXPECT_THAT(refusal_of(real_scan("heads/ms04a_flair"), real_scan("heads/ms20b_t1")),
              HasSubstr("another patient"));
}

TEST(ItkTransform, IsWrittenInLps) {
  const Affine to_moving{{{{0, 0, 1, 1.5}, {1, 0, 0, 2}, {0, 1, 0, 3}}}};
  EXPECT_EQ(itk_transform_text(to_moving),
            "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
            "Parameters: 0 0 -1 1 0 0 0 -1 0 -1.5 -2 3\nFixedParameters: 0 0 0\n");
  Random random(10);
  const Affine motion = random_motion(random, 15, 20);
  EXPECT_EQ(parse_itk(itk_transform_text(motion)).rows, motion.rows);
}

TEST(Warp, InterpolatesARampExactlyAndLeavesZeroOutside) {
  Random random(11);
  const auto ramp = [](const Vector3& point) {
    return static_cast<float>(500 + point[0] + 2 * point[1] - 3 * point[2]);
  };
  Volume<float> image(centred_grid({21, 21, 21}, {2, 2, 2}));
  each_voxel(image, [&](const Vector3& point, float& value) { value = ramp(point); });
  const Affine motion = random_motion(random, 15, 5);
  const Volume<float> warped = warp_image(image, motion, centred_grid({30, 30, 30}, {2, 2, 2}));
  each_voxel(warped, [&](const Vector3& point, float value) {
    const Vector3 place = motion(point);
    const double reach = std::max({std::abs(place[0]), std::abs(place[1]), std::abs(place[2])});
    EXPECT_EQ(value == 0, reach > 21);
    if (reach <= 20) {
      EXPECT_NEAR(value, ramp(place), 1e-3);
    }
  });
}

TEST(Warp, GivesEachVoxelTheNearestLabel) {
  Volume<std::uint8_t> labels(centred_grid({4, 1, 1}, {1, 1, 1}));
  labels.voxels = {1, 2, 3, 4};
  const auto shifted = [&](double mm) {
    return warp_labels(labels, Affine::scaling({1, 1, 1}, {mm, 0, 0}), labels.grid).voxels;
  };
  EXPECT_THAT(shifted(0.4), ::testing::ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(shifted(0.6), ::testing::ElementsAre(2, 3, 4, 0));
  EXPECT_THAT(shifted(-1.4), ::testing::ElementsAre(0, 1, 2, 3));
}

}  // namespace
}  // namespace gyrus::testing
