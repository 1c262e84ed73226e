#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/data/samples.h"

namespace gyrus::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const LabelScheme kScheme = brats2018_scheme();

// For images that show no brain.
Preprocessing plain_flair(const Spacing& mm) {
  return {{{"flair", Normalisation::kNonZero}}, mm, Anatomy::kAny};
}

Preprocessing at_spacing(float mm) { return {kAllModalities.channels, Spacing{mm, mm, mm}}; }

std::int64_t count_flag(const Scan& scan, int flag) {
  return std::ranges::count_if(scan.labels, [&](int flags) { return (flags & flag) != 0; });
}

// A linear function of the position in the world, which interpolation and averaging both preserve.
Volume<float> ramp(const Grid& grid) {
  Volume<float> values(grid);
  for (int z = 0; z < grid.size[2]; ++z) {
    for (int y = 0; y < grid.size[1]; ++y) {
      for (int x = 0; x < grid.size[0]; ++x) {
        const Vector3 world = grid.to_world({1.0 * x, 1.0 * y, 1.0 * z});
        values.at(x, y, z) = static_cast<float>(1000 + world[0] + 2 * world[1] - 3 * world[2]);
      }
    }
  }
  return values;
}

TEST(Scans, AnyStorageOfEachFileGivesTheSameScanAndTheSameMaskInTheWorld) {
  std::vector<Volume<float>> brain = small_brain({20, 25, 14}, {8, 7, 10});
  Affine oblique;
  oblique.rows = {
      {{std::cos(0.2), -std::sin(0.2), 0, 11}, {std::sin(0.2), std::cos(0.2), 0, -7}, {0, 0, 1, 30}}};
  for (Volume<float>& volume : brain) volume.grid.to_world = oblique * volume.grid.to_world;
  const ScratchFolder plain;
  const Scan expected = load_scan(store_case(plain.path(), brain), kAllModalities, kScheme);
  ASSERT_GT(count_flag(expected, kEnhancing), 0);

  for (int seed = 0; seed < 25; ++seed) {
    SCOPED_TRACE(seed);
    const ScratchFolder folder;
    Random random(seed);
    for (int i = 0; i < 5; ++i) {
      store(folder / (i < 4 ? kModalities[i] : "seg"), {shuffle_axes(brain[i], random)},
            Storage::random(random));
    }
    const Case found = open_dataset(folder.path()).cases[0];
    const Scan scan = load_scan(found, kAllModalities, kScheme);
    EXPECT_EQ(scan.voxels, expected.voxels);
    EXPECT_EQ(scan.labels, expected.labels);
    EXPECT_EQ(scan.slices, expected.slices);

    const std::vector<float> flags(scan.labels.begin(), scan.labels.end());
    Mask mask(scan.source);
    std::ranges::copy(realign(to_source_box(scan, flags, 0), scan.source).voxels, mask.voxels.begin());
    write_mask(folder / "out.nii.gz", mask, kScheme, read_nifti_header(scan.source_file));
    const NiftiImage written(folder / "out.nii.gz");
    EXPECT_EQ(written.header().grid.axis_codes(), case_grid(found).axis_codes());
    EXPECT_EQ(realign(written.read_frame(), brain[4].grid).voxels, brain[4].voxels);
  }
}

TEST(Scans, ResampledValuesGoBackToTheirPlaces) {
  const ScratchFolder folder;
  Random random(5);
  const Case scan_case =
      store_case(folder.path(), {shuffle_axes(small_brain({40, 44, 36}, {2, 2, 2})[0], random)});
  for (const float mm : {1.0F, 1.5F, 2.0F, 3.0F, 4.0F}) {
    const Scan scan = load_scan(scan_case, plain_flair({mm, mm, mm}));
    EXPECT_THAT(scan.spacing, ElementsAre(mm, mm, mm));
    std::vector<float> two_channels;
    for (const float value : ramp(scan.grid()).voxels) two_channels.insert(two_channels.end(), {-5, value});
    const Volume<float> back = to_source_box(scan, two_channels, 1);
    const Volume<float> exact = ramp(back.grid);
    // A ratio that is not whole covers voxels in part, which moves a centre by up to a twelfth of a voxel.
    const float tolerance = mm == 1.5F ? 0.8F : 1e-2F;
    for (int i = 2; i < 34; ++i) EXPECT_NEAR(back.at(i, 35 - i, i), exact.at(i, 35 - i, i), tolerance) << mm;
  }
}

TEST(Scans, ImagesAreAveragedDownInPlace) {
  const ScratchFolder folder;
  const Case scan_case = store_case(folder.path(), {ramp({{12, 12, 12}, Affine::scaling({-1, 1, 1})})});
  const Scan scan = load_scan(scan_case, plain_flair({2, 2, 2}));
  const std::vector<float> exact = ramp(scan.grid()).voxels;
  ASSERT_EQ(exact.size(), 216U);
  const float mean = 1000 - 5.5 + 2 * 5.5 - 3 * 5.5;
  // The ramp's variance, once its two extremes are pulled in from 30 to 28.
  const float deviation = std::sqrt(4 * 14 * 35.0F / 12 - 2 * (30 * 30 - 28 * 28) / 216.0F);
  for (int i = 0; i < 216; ++i)
    EXPECT_NEAR(scan.voxels[i] * kVoxelUnit, (exact[i] - mean) / deviation, kVoxelUnit);
}

TEST(Scans, ResamplingKeepsRegionsNestedAndTheirVolume) {
  const ScratchFolder folder;
  const Case scan_case = store_case(folder.path(), small_brain({64, 72, 56}, {2.5, 2.5, 2.5}));
  const Scan own = load_scan(scan_case, kAllModalities, kScheme);
  const double volume = count_flag(own, kWhole) * own.grid().voxel_mm3();
  for (const float mm : {1.8F, 4.0F}) {
    const Scan scan = load_scan(scan_case, at_spacing(mm), kScheme);
    EXPECT_NEAR(count_flag(scan, kWhole) * scan.grid().voxel_mm3(), volume, 0.05 * volume);
    EXPECT_EQ(count_flag(scan, kWhole | kCore | kEnhancing), count_flag(scan, kWhole));
    EXPECT_EQ(count_flag(scan, kCore | kEnhancing | kNecrosis), count_flag(scan, kCore));
    EXPECT_EQ(count_flag(scan, kUnlabelled), 0);
    const std::vector<float> ones(scan.labels.size(), 1);
    EXPECT_EQ(realign(to_source_box(scan, ones, 0), scan.source, -9.0F).at(0, 0, 0), -9);
  }
}

TEST(Scans, ThickSlicesAreNotUpsampled) {
  const ScratchFolder folder;
  const Case scan_case = store_case(folder.path(), small_brain({40, 18, 36}, {4, 10, 4}));
  const Scan scan = load_scan(scan_case, at_spacing(3));
  EXPECT_THAT(scan.spacing, ElementsAre(3, 10, 3));
  EXPECT_THAT(scan.thick, ElementsAre(false, true, false));
  EXPECT_THAT(median_spacing({scan_case, Case{}}), ElementsAre(4, 10, 4));
  EXPECT_THAT(refusal([&] { load_scan(scan_case, at_spacing(0.001F)); }), HasSubstr("Choose a larger one"));
}

TEST(Scans, NormalisationIgnoresScaleSaturationAndMissingCoverage) {
  const ScratchFolder folder;
  auto brain = small_brain();
  const Preprocessing over_all = all_modalities(Normalisation::kWithRim);
  const Scan clean = load_scan(store_case(folder.path(), brain), over_all);
  brain[1].at(10, 10, 9) = 32767;
  for (float& value : brain[2].voxels) value *= 1e-3F;
  std::fill_n(brain[0].voxels.begin(), brain[0].voxels.size() * 2 / 5, 0);
  const Scan scan = load_scan(store_case(folder.path(), brain), over_all);
  ASSERT_EQ(scan.labels, clean.labels);
  int moved = 0;
  double flair_sum = 0;
  for (std::size_t i = 0; i < scan.voxels.size(); i += 4) {
    flair_sum += scan.voxels[i] * kVoxelUnit;
    moved += std::abs(scan.voxels[i + 1] - clean.voxels[i + 1]) * kVoxelUnit > 0.02 ? 1 : 0;
    EXPECT_NEAR(scan.voxels[i + 2], clean.voxels[i + 2], 1);
  }
  EXPECT_EQ(moved, 1);
  EXPECT_NEAR(flair_sum / count_flag(scan, kInside), 0, 0.01);
}

TEST(Scans, NanAndAnInexactZeroAreBackground) {
  const ScratchFolder folder;
  auto brain = small_brain();
  const Case scan_case = store_case(folder.path(), brain);
  const Scan clean = load_scan(scan_case, kAllModalities);
  store(folder / "t2", {brain[3]}, {.datatype = 4, .slope = 0.0371, .intercept = 1000.01});
  brain[0].voxels[0] = NAN;
  brain[0].voxels[1] = INFINITY;
  store(folder / "flair", {brain[0]});
  EXPECT_THAT(logged([&] { EXPECT_EQ(load_scan(scan_case, kAllModalities).labels, clean.labels); }),
              HasSubstr("flair.nii: 2 voxels are NaN"));
}

TEST(Scans, EveryBadCaseIsReportedTogether) {
  const ScratchFolder folder;
  const auto brain = small_brain();
  for (const char* id : {"good", "missing", "shifted", "zero", "twice", "frames"})
    store_case(folder / id, brain);
  std::filesystem::remove(folder / "missing/t2.nii");
  Volume<float> shifted(brain[1].grid, 1);  // on other voxels, and with nothing to register by
  shifted.grid.to_world.rows[0][3] += 4;
  store(folder / "shifted/t1", {shifted});
  store(folder / "zero/t1ce", {Volume<float>(brain[0].grid)});
  store(folder / "twice/T2w", {brain[3]});
  store(folder / "frames/t1", {brain[1], brain[1]});
  const Dataset data = open_dataset(folder.path());
  EXPECT_THAT(refusal([&] { load_scans(data.cases, kAllModalities, kScheme); }),
              AllOf(HasSubstr("5 problems"), HasSubstr("missing has no t2"),
                    HasSubstr("shifted/t1.nii: the t1 of case shifted"),
                    HasSubstr("zero/t1ce.nii: its t1ce is all zero"), HasSubstr("both the t2 of case twice"),
                    HasSubstr("2 volumes")));
  EXPECT_EQ(load_scans(data.cases, {channels_named({"flair"})}, kScheme).size(), 6U);
}

// Ten slices, stored from the head down along the file's first axis, with tumour on slices 2 to 4 of them.
class SliceLabels : public ::testing::Test {
 protected:
  void SetUp() override {
    Grid grid{{10, 6, 6}};
    grid.to_world.rows = {{{0, 0, 1, 0}, {0, 1, 0, 0}, {-1, 0, 0, 0}}};
    Volume<float> image(grid);
    Volume<float> mask(grid);
    for (int i = 0; i < 10; ++i) {
      image.at(i, 0, 0) = image.at(i, 5, 5) = static_cast<float>(1 + i);
      mask.at(i, 2, 2) = i >= 2 && i <= 4 ? 2 : 0;
    }
    store(folder_ / "masked/seg", {mask});
    for (const char* id : {"masked", "bare"}) store(folder_ / id / "flair", {image});
  }

  // A letter for each slice of the scan, from the foot up.
  std::string labels(const std::string& id, const std::string& rows, float thickness = 1) {
    Dataset data = open_dataset(folder_.path());
    write_file(folder_ / "slices.csv", "case,first,last,kind\n" + rows);
    if (!rows.empty()) read_slice_notes(folder_ / "slices.csv", 1, data.cases);
    const Scan scan =
        load_scan(data.cases[*CaseFinder(data.cases)(id)], plain_flair({1, 1, thickness}), kScheme);
    std::string letters;
    for (int z = 0; z < scan.size[2]; ++z) {
      letters += "?.TD"[static_cast<int>(scan.slices[z])];
      const int expected = scan.slices[z] == SliceLabel::kDrawn ? kWhole
                           : voxels_known(scan.slices[z])       ? 0
                                                                : kUnlabelled;
      EXPECT_EQ(scan.labels[scan.grid().offset(2, 2, z)], expected) << z;
    }
    return letters;
  }

  ScratchFolder folder_;
};

TEST_F(SliceLabels, CountAlongTheImagesOwnAxialAxis) {
  EXPECT_EQ(labels("masked", ""), ".....DDD..");
  EXPECT_EQ(labels("bare", ""), "??????????");
  EXPECT_EQ(labels("bare", "masked,3,5"), "??????????");
  EXPECT_EQ(labels("bare", "bare,,"), "..........");
  EXPECT_EQ(labels("bare", "bare,1,2\nbare,9,9,Tumor"), ".T......TT");
  EXPECT_EQ(labels("masked", "masked,3,5"), ".....DDD..");
  EXPECT_EQ(labels("masked", "masked,5,6,drawn"), "????.D????");
  EXPECT_EQ(labels("masked", "masked,4,4,drawn\nmasked,3,5,tumour"), ".....TDT..");
}

TEST_F(SliceLabels, MayBeTypedAsRanges) {
  EXPECT_EQ(labels("bare", "bare,1-2\nbare,9\u20139"), ".T......TT");
  Dataset data = open_dataset(folder_.path());
  write_file(folder_ / "ranges.csv", "case,slices\nbare,1-2; 4 to 6;9\nmasked,\n");
  read_slice_notes(folder_ / "ranges.csv", 1, data.cases);
  const std::vector<SliceRange> ranges = data.cases[0].slices->tumour.value();
  ASSERT_EQ(ranges.size(), 3U);
  EXPECT_EQ(std::pair(ranges[1].first, ranges[1].last), std::pair(3, 5));
  EXPECT_EQ(std::pair(ranges[2].first, ranges[2].last), std::pair(8, 8));
  EXPECT_TRUE(data.cases[1].slices->tumour.value().empty());
}

TEST_F(SliceLabels, SurviveResampling) {
  EXPECT_EQ(labels("masked", "masked,4,4,drawn\nmasked,3,5,tumour", 2), "..TD.");
  EXPECT_EQ(labels("masked", "masked,4,4,drawn", 5), "?D");
  EXPECT_EQ(labels("bare", "bare,2,2", 0.5), "................TT..");
}

TEST_F(SliceLabels, RefuseWhatCannotBeRight) {
  for (const auto& fault :
       std::vector<std::pair<std::string, std::string>>{{"masked,2,4", "slice 5: is clear by the table"},
                                                        {"masked,,", "slice 3, 4, 5: is clear by the table"},
                                                        {"masked,3,11", "past the last slice, 10"},
                                                        {"masked,0,5", "line 2: '0' to '5'"},
                                                        {"masked,5,3", "not a range"},
                                                        {"masked,3,", "not a range"},
                                                        {"masked,,,drawn", "not a range"},
                                                        {"masked,3,5,非", "not tumour or drawn"},
                                                        {"masked,3,5,?", "not tumour or drawn"},
                                                        {"bare,,\nbare,1,2", "line 3: this case has both"},
                                                        {"bare,1,2,drawn", "has no mask"},
                                                        {"nobody,1,2\nnoone,1,2", "2 problems"}}) {
    EXPECT_THAT(refusal([&] { labels("masked", fault.first); }), HasSubstr(fault.second));
  }
  std::vector<Case> cases;
  EXPECT_THAT(refusal([&] { read_slice_notes(folder_ / "slices.csv", std::nullopt, cases); }),
              HasSubstr("--slice-base"));
}

}  // namespace
}  // namespace gyrus::testing
