#include <gmock/gmock.h>
#include <nifti1.h>

#include <cmath>
#include <cstring>

#include "data/images/gzip.h"
#include "data/preparation/inspection.h"
#include "data/tables/text.h"
#include "tests/data/samples.h"

namespace gyrus::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string sample_bytes() {
  const ScratchFolder folder;
  return read_file(store(folder / "a", {small_brain()[0]}), 1 << 20);
}

std::string edited(const std::function<void(nifti_1_header&)>& edit) {
  std::string bytes = sample_bytes();
  nifti_1_header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  edit(header);
  std::memcpy(bytes.data(), &header, sizeof header);
  return bytes;
}

std::string refusal_of(const std::string& bytes) {
  return refusal([&] { const NiftiImage image(bytes, "bad.nii"); });
}

TEST(Nifti, ReadsPublicSamplesAsNibabelDoes) {
  if (!real_data()) GTEST_SKIP() << "GYRUS_TEST_DATA is not set";
  const Path folder = *real_data() / "nifti";
  const std::vector<std::string> lines = split(read_file(folder / "expected.tsv", 1 << 20), "\n");
  ASSERT_GT(lines.size(), 10U);
  for (std::size_t i = 1; i < lines.size(); ++i) {
    SCOPED_TRACE(lines[i]);
    // file, shape, type, axes, "ok", class, then min, max, sum and nan, each with its value
    const std::vector<std::string> words = split(lines[i], "\t =");
    if (words.size() < 14) {
      EXPECT_THAT(refusal([&] { summarise_image(folder / words[0]); }),
                  AllOf(HasSubstr(words[0]), HasSubstr("voxels")));
      continue;
    }
    const ImageSummary image = summarise_image(folder / words[0]);
    std::vector<std::string> shape;
    shape.reserve(image.header.shape.size());
    for (const int length : image.header.shape) shape.push_back(std::to_string(length));
    EXPECT_EQ(join(shape, "x"), words[1]);
    EXPECT_EQ(image.header.type_name(), words[2]);
    EXPECT_EQ(image.header.grid.axis_codes(), words[3]);
    // The table has six digits of the extremes and ten of the sum.
    EXPECT_NEAR(image.min, std::stod(words[7]), 5e-6 * std::abs(image.min));
    EXPECT_NEAR(image.max, std::stod(words[9]), 5e-6 * std::abs(image.max));
    EXPECT_NEAR(image.sum, std::stod(words[11]), 1e-8 * std::abs(image.sum));
    EXPECT_EQ(image.non_finite, std::stoi(words[13]));
  }
}

TEST(Nifti, AnyStorageGivesTheSameValuesAndIsRepeatedInOutputs) {
  const Volume<float> original = small_brain({9, 7, 5}, {13, 17, 19})[0];
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const ScratchFolder folder;
    Random random(seed);
    const Volume<float> volume = shuffle_axes(original, random);
    const NiftiImage image(store(folder / "a", {volume}, Storage::random(random)));
    EXPECT_EQ(image.read_frame().voxels, volume.voxels);
    EXPECT_EQ(realign(image.read_frame(), original.grid).voxels, original.voxels);
    EXPECT_TRUE(image.header().warnings.empty());

    write_nifti(folder / "b.nii.gz", volume, image.header(), "a note");
    const NiftiImage copy(folder / "b.nii.gz");
    EXPECT_EQ(realign(copy.read_frame(), original.grid).voxels, original.voxels);
    EXPECT_EQ(copy.header().grid.axis_codes(), volume.grid.axis_codes());
    EXPECT_EQ(copy.header().geometry.qform_code, image.header().geometry.qform_code);
    EXPECT_EQ(copy.header().geometry.sform_code, image.header().geometry.sform_code);
    EXPECT_EQ(copy.header().description, "a note");
  }
}

TEST(Nifti, TheSformWinsWithAWarning) {
  const NiftiHeader header = NiftiHeader::parse(edited([](auto& h) { h.srow_x[0] *= -1; }), "a.nii");
  EXPECT_EQ(header.grid.axis_codes(), "LAS");
  EXPECT_THAT(header.warnings, ElementsAre(HasSubstr("a.nii: its qform and sform disagree")));
  EXPECT_THAT(NiftiHeader::parse(edited([](auto& h) { h.qform_code = h.sform_code = 0; }), "a.nii").warnings,
              ElementsAre(HasSubstr("neither qform nor sform")));
}

TEST(Nifti, ReadsTheNamedFileAndNotItsUncompressedTwin) {
  const ScratchFolder folder;
  const auto brain = small_brain();
  store(folder / "a", {brain[1]});
  EXPECT_EQ(NiftiImage(store(folder / "a", {brain[0]}, {.ending = ".nii.gz"})).read_frame().voxels,
            brain[0].voxels);
}

TEST(Nifti, ReadsGzipInSeveralMembers) {
  const std::string bytes = sample_bytes();
  const std::string stream =
      gzip(bytes.substr(0, 100)) + gzip(bytes.substr(100, 9000)) + gzip(bytes.substr(9100));
  EXPECT_EQ(NiftiImage(stream + std::string(8, '\0'), "a").read_frame().voxels, small_brain()[0].voxels);
}

TEST(Nifti, RefusesImpossibleHeadersByName) {
  const std::vector<std::pair<std::function<void(nifti_1_header&)>, std::string>> faults{
      {[](auto& h) { h.dim[1] = h.dim[2] = h.dim[3] = 2000; }, "2^31"},
      {[](auto& h) { h.dim[4] = 30000; }, "cut short"},
      {[](auto& h) { h.dim[0] = 9; }, "9 axes"},
      {[](auto& h) { h.dim[2] = -4; }, "-4 voxels"},
      {[](auto& h) { h.xyzt_units = NIFTI_UNITS_METER; }, "over a metre"},
      {[](auto& h) { h.xyzt_units = NIFTI_UNITS_MICRON; }, "too fine"},
      {[](auto& h) { h.srow_y[1] = 0; }, "singular"},
      {[](auto& h) { h.srow_z[2] = NAN; }, "not finite"},
      {[](auto& h) { h.srow_z[3] = NAN; }, "from the scanner's origin"},
      {[](auto& h) { h.srow_z[3] = 1e20F; }, "from the scanner's origin"},
      {[](auto& h) { h.vox_offset = NAN; }, "puts the voxels"},
      {[](auto& h) { h.vox_offset = -12; }, "puts the voxels"},
      {[](auto& h) { h.datatype = DT_RGB24; }, "rgb"},
      {[](auto& h) { h.datatype = DT_COMPLEX64; }, "complex"},
      {[](auto& h) { h.datatype = 77; }, "one integer or float"},
      {[](auto& h) { h.magic[0] = 0; }, "Analyze"},
      {[](auto& h) { h.sizeof_hdr = 7; }, "not a NIfTI image"}};
  for (const auto& [edit, cause] : faults) {
    EXPECT_THAT(refusal_of(edited(edit)), AllOf(HasSubstr("bad.nii"), HasSubstr(cause)));
    EXPECT_THAT(refusal_of(gzip(edited(edit))), AllOf(HasSubstr("bad.nii"), HasSubstr(cause)));
  }
}

TEST(Nifti, RefusesEveryCutAndAFlippedBit) {
  for (const std::string& bytes : {sample_bytes(), gzip(sample_bytes())}) {
    for (std::size_t size = 0; size < bytes.size(); size += 1 + size / 8) {
      EXPECT_THAT(refusal_of(bytes.substr(0, size)), HasSubstr("bad.nii: is")) << size;
    }
    EXPECT_THAT(refusal_of(bytes.substr(0, bytes.size() - 1)), HasSubstr("cut short"));
  }
  std::string stream = gzip(sample_bytes());
  stream[stream.size() / 2] ^= 4;
  EXPECT_THAT(refusal_of(stream), HasSubstr("corrupt"));
}

TEST(Masks, RoundFloatsAndRefuseIntensities) {
  const ScratchFolder folder;
  Volume<float> values(Grid{{4, 1, 1}});
  values.voxels = {1e-6F, 0.9999F, 2.0001F, 3.9999F};
  EXPECT_THAT(read_mask(store(folder / "a", {values}), brats2018_scheme()).voxels,
              ElementsAre(0, kWhole | kCore | kNecrosis, kWhole, kWhole | kCore | kEnhancing));
  for (const auto& [value, cause] : {std::pair{0.5F, "intensities"},
                                     {700.0F, "intensities"},
                                     {-1.0F, "intensities"},
                                     {3.0F, "--labels"}}) {
    values.voxels[0] = value;
    const Path path = store(folder / "a", {values});
    EXPECT_THAT(refusal([&] { read_mask(path, brats2018_scheme()); }),
                AllOf(HasSubstr("a.nii"), HasSubstr(cause)));
  }
}

TEST(Masks, AlignByAffineAndNeverLoseTumour) {
  const Grid grid{{6, 6, 6}};
  const auto placed = [](const Vector3& first) {
    return Mask({{2, 1, 1}, Affine::scaling({-1, 1, 1}, first)}, kWhole);
  };
  const Mask aligned = align_mask(placed({3.001, 2, 5}), grid, "m.nii");
  EXPECT_EQ(count_regions(aligned)[0], 2);
  EXPECT_EQ(aligned.at(3, 2, 5) & aligned.at(2, 2, 5), kWhole);
  EXPECT_THAT(refusal([&] { align_mask(placed({3.5, 2, 5}), grid, "m.nii"); }), HasSubstr("do not coincide"));
  EXPECT_THAT(refusal([&] { align_mask(placed({0, 2, 5}), grid, "m.nii"); }),
              HasSubstr("1 of its labelled voxels"));
}

TEST(LabelSchemes, EncodeDecodeAndRoundTrip) {
  const LabelScheme brats = parse_labels(" Enhancing=4, edema = 2;necrosis=1");
  EXPECT_EQ(brats, brats2018_scheme());
  EXPECT_EQ(brats.encode(kWhole), 2);
  EXPECT_EQ(brats.encode(kWhole | kCore | kInside), 1);
  EXPECT_EQ(brats.encode(kWhole | kCore | kEnhancing), 4);
  EXPECT_EQ(brats.encode(kInside), 0);
  EXPECT_EQ(brats2024_scheme().decode(4), 0);
  EXPECT_EQ(brats2023_scheme().decode(4), std::nullopt);
  EXPECT_EQ(parse_labels("whole=255").encode(kWhole | kCore | kEnhancing), 255);
  EXPECT_THAT(parse_labels("whole=1").regions, ElementsAre(whole_tumour()));
  EXPECT_THAT(parse_labels("necrosis=1,enhancing=2").regions, ElementsAre(tumour_core(), enhancing_tumour()));
  for (const char* text :
       {"whole=1+2+4", "enhancing=3,core=2,whole=1", "necrosis=1,oedema=2,enhancing=3,ignore=4"}) {
    EXPECT_EQ(parse_labels(text).text(), text);
  }
  for (const char* text :
       {"", "whole", "whole=0", "whole=256", "necrosis=1,oedema=2,rim=3", "whole=1,core=1", "necrosis=1"}) {
    EXPECT_THAT(refusal([&] { parse_labels(text); }), HasSubstr("Write them as")) << text;
  }
}

}  // namespace
}  // namespace gyrus::testing
