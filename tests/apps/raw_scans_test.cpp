// Scans as they come from the scanner: on several grids, with a skull, or without some modality.
#include <numbers>

#include "data/images/nifti.h"
#include "data/preparation/scan.h"
#include "data/tables/spreadsheet.h"
#include "eval/scoring/metrics.h"
#include "models/built_in.h"
#include "tests/apps/workspace.h"
#include "tests/support/spoilt_images.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

Volume<float> image_at(const Path& file) { return read_image(file)->read_frame(); }

template <class T>
void save(const Path& file, const Volume<T>& volume) {
  write_nifti(file, volume, NiftiHeader::for_grid(volume.grid));
}

// Of the voxels that are not zero.
double dice_of(const Path& a, const Path& b) {
  const LabelScheme any = parse_labels("marked=1-255");
  const Mask first = read_mask(a, any);
  return count_overlap(first.voxels, align_mask(read_mask(b, any), first.grid, b).voxels, foreground())
      .dice();
}

// Changes the header alone, as if the patient had moved before this image was taken.
void move_patient(const Path& file, double degrees, const Vector3& mm) {
  const double angle = degrees * std::numbers::pi / 180, cos = std::cos(angle), sin = std::sin(angle);
  Volume<float> image = image_at(file);
  image.grid.to_world =
      Affine{{{{cos, -sin, 0, mm[0]}, {sin, cos, 0, mm[1]}, {0, 0, 1, mm[2]}}}} * image.grid.to_world;
  save(file, image);
}

// The cell of the only case in a folder's volumes.csv.
std::string volume_cell(const Path& folder, const std::string& column) {
  const Spreadsheet table = read_spreadsheet(folder / "volumes.csv", {"case"});
  return std::string(table.cell(table.rows().at(0), column_name(column)));
}

class RawScans : public Commands {
 protected:
  // A finer phantom than those in data/, with its mask.
  static void make_case(const Path& folder) {
    run("phantom --out fine --cases 1 --size 60 70 56");
    const Case made = find_case("fine", kFirst);
    for (const auto& [modality, file] : made.images) save(folder / (modality + ".nii"), image_at(file.path));
    save(folder / "seg.nii", image_at(*made.mask));
  }

  const std::string quick = " --spacing 10 --crop 16 --batch 2 --steps 2";
};

TEST_F(RawScans, AMaskMovesWithTheImageWhoseGridItHas) {
  make_case("still/p1");
  fs::copy("still", "moved", fs::copy_options::recursive);
  for (const char* name : {"t1ce.nii", "seg.nii"}) move_patient(Path("moved/p1") / name, 9, {7, -11, 5});

  run("prepare moved --out prepared");
  EXPECT_GT(dice_of("prepared/p1/p1_seg.nii.gz", "still/p1/seg.nii"), 0.97);
  EXPECT_THAT(text_of("prepared/p1/p1_t1ce.tfm"), HasSubstr("#Insight Transform File"));
  EXPECT_THAT(run("inspect moved"), HasSubstr("t1ce was registered to flair"));
  EXPECT_THAT(run("inspect prepared"), HasSubstr("warnings: 0, problems: 0"));

  fs::create_directory("masks");
  save("masks/p1.nii", image_at("still/p1/seg.nii"));
  run("evaluate masks moved --out scores");
  EXPECT_GT(mean_dice("scores", "whole"), 0.97);

  const Preprocessing flair_and_t1ce{channels_named({"flair", "t1ce"})};
  const auto tumour_voxels = [&](const Path& data) {
    return static_cast<double>(
        foreground().count(load_scan(find_case(data, "p1"), flair_and_t1ce, brats2018_scheme()).labels));
  };
  EXPECT_NEAR(tumour_voxels("moved") / tumour_voxels("still"), 1, 0.03);
}

TEST_F(RawScans, PreparingAgainLeavesNoFileOfTheEarlierScans) {
  copy_case(kFirst, "in/p1");
  run("prepare in --out out");
  EXPECT_EQ(image_at("out/p1/p1_t2.nii.gz").voxels, image_at("in/p1/t2.nii").voxels);
  fs::remove("in/p1/t2.nii");
  run("prepare in --out out");
  EXPECT_FALSE(fs::exists("out/p1/p1_t2.nii.gz"));
  EXPECT_THAT(refused("prepare in --out in"), HasSubstr("is the input"));
}

TEST_F(RawScans, PreparedCasesKeepTheirPatientAndGrade) {
  copy_case(kFirst, "in/a");
  write_file("in/table.csv", "case,patient,grade,flair\nscan7,Ann,LGG,a/flair.nii\n");
  run("prepare in/table.csv --out out");
  EXPECT_EQ(find_case("out", "scan7").patient, "Ann");
  EXPECT_EQ(find_case("out", "scan7").grade, Grade::kLow);
}

TEST_F(RawScans, AMaskOfOtherModalitiesIsNotReplaced) {
  copy_case(kFirst, "a/p1");
  copy_case("Phantom_0_002", "b/p1");
  run("predict --flair a/p1/flair.nii --out masks");
  const std::string first = text_of("masks/p1.nii.gz");
  run("predict --t2 b/p1/t2.nii --out masks", 2);
  EXPECT_EQ(text_of("masks/p1.nii.gz"), first);
}

TEST_F(RawScans, AGivenBrainMaskStripsTheSkull) {
  make_case("brains/p1");
  Mask brain(image_at("brains/p1/t2.nii").grid);
  std::ranges::transform(image_at("brains/p1/flair.nii").voxels, brain.voxels.begin(),
                         [](float it) { return it != 0; });
  save("masks/p1_brain.nii.gz", brain);
  for (const char* name : {"flair.nii", "t2.nii"})
    save(Path("heads/p1") / name, with_skull(image_at(Path("brains/p1") / name)));

  run("prepare heads --out prepared --brain-mask masks");
  EXPECT_EQ(dice_of("prepared/p1/p1_brain.nii.gz", "masks/p1_brain.nii.gz"), 1);
  EXPECT_EQ(realign(image_at("prepared/p1/p1_flair.nii.gz"), brain.grid).voxels,
            image_at("brains/p1/flair.nii").voxels);
  EXPECT_THAT(refused("predict data --out masks --brain-mask masks/p1_brain.nii.gz"),
              HasSubstr("there are 6 cases"));
}

TEST_F(RawScans, ABodyThatIsNoHeadIsRefused) {
  // An oval trunk with a bright layer of fat and a few organs.
  Volume<float> trunk({{90, 70, 50}, Affine::scaling({4, 4, 4})});
  Random random(1);
  for (std::int64_t i = 0; i < trunk.grid.voxel_count(); ++i) {
    const double x = (i % 90 - 45) / 42.0, y = (i / 90 % 70 - 35) / 30.0,
                 z = static_cast<double>(i) / 90 / 70 / 9;
    const double organs = std::sin(7 * x + z) * std::cos(5 * y - z) > 0.3 ? 0.9 : 0.4,
                 radius = std::hypot(x, y);
    trunk.voxels[i] = static_cast<float>(radius > 1     ? 0
                                         : radius > 0.9 ? 1.5
                                                        : organs) +
                      0.02F * random.uniform();
  }
  save("trunk/p1/t2.nii", trunk);
  EXPECT_THAT(run("inspect trunk", 2), HasSubstr("does not look like a head"));
}

TEST_F(RawScans, SwappedContrastsAreRefused) {
  make_case("swapped/p1");
  fs::rename("swapped/p1/t2.nii", "spare.nii");
  fs::rename("swapped/p1/flair.nii", "swapped/p1/t2.nii");
  fs::rename("spare.nii", "swapped/p1/flair.nii");
  EXPECT_THAT(run("inspect swapped", 2), HasSubstr("the flair and the t2 of case p1 seem to be swapped"));
}

TEST_F(RawScans, AModelDoesWithoutModalitiesOnlyIfItHasLearntTo) {
  fs::remove(find_case("data", kFirst).images.at("t1ce").path);
  EXPECT_THAT(refused("train data --out strict --drop-modalities 0" + quick), HasSubstr("has no t1ce image"));
  run("train data --out run --cache cache" + quick);
  run("train data --out cached --cache cache" + quick);
  EXPECT_EQ(text_of("run/model.h5"), text_of("cached/model.h5"));

  run("train data --out held --holdout test.txt" + quick);
  EXPECT_THAT(text_of("held/scores.csv"),
              AllOf(HasSubstr("002,100,0,core"), ::testing::Not(HasSubstr("001,100,0,core"))));

  // Each of the 15 subsets.
  const Case whole = find_case("data", "Phantom_0_002");
  for (int subset = 1; subset < 16; ++subset) {
    std::string line = fmt::format("predict --model run --out masks{}", subset);
    for (int m = 0; m < 4; ++m) {
      if ((subset >> m & 1) != 0)
        line += fmt::format(" --{} {}", kModalities[m], whole.images.at(kModalities[m]).path.string());
    }
    const bool has_flair_or_t2 = (subset & 0b1001) != 0, has_t1ce = (subset & 0b100) != 0;
    run(line, has_flair_or_t2 ? 0 : 2);
    if (!has_flair_or_t2) continue;
    EXPECT_EQ(volume_cell(fmt::format("masks{}", subset), "core_ml").empty(), !has_t1ce) << subset;
  }
}

TEST_F(RawScans, TheBuiltInModelIsFineTunedByItsName) {
  run("train data --out run --from glioma" + quick);
  const Model parent = read_model(built_in_path("glioma")), child = read_model("run/model.h5");
  EXPECT_TRUE(std::ranges::includes(child.spec.seen, parent.spec.seen));
  EXPECT_THAT(run("inspect glioma"), AllOf(HasSubstr("compact"), HasSubstr("155270")));
}

// The figures are the targets that the built-in models were made for.
class RealStudies : public Commands {
 protected:
  void SetUp() override {
    Commands::SetUp();
    if (!real_data()) GTEST_SKIP() << "GYRUS_TEST_DATA is not set";
    fs::create_directory_symlink(*real_data(), "real");
  }
};

TEST_F(RealStudies, DicomIsStrippedAndSegmented) {
  run("prepare real/raw/gbm-dicom --out prepared");
  EXPECT_GE(
      dice_of("prepared/gbm-dicom/gbm-dicom_brain.nii.gz", "real/raw/references/gbm-dicom_brain.nii.gz"),
      0.96);
  run("predict real/raw/gbm-dicom --out raw");
  run("predict prepared --out again");
  EXPECT_GT(std::stod(volume_cell("raw", "whole_ml")), 5);
  EXPECT_GT(dice_of("raw/gbm-dicom.nii.gz", "again/gbm-dicom.nii.gz"), 0.99);
}

TEST_F(RealStudies, ALowGradeGliomaOnThreeGridsIsMeasured) {
  run("predict real/raw/lgg-native --out masks");
  EXPECT_NEAR(std::stod(volume_cell("masks", "whole_ml")), 24.2, 0.25 * 24.2);
}

TEST_F(RealStudies, MultipleSclerosisIsNoTumour) {
  run("predict real/raw/ms-native --out masks");
  EXPECT_LT(std::stod(volume_cell("masks", "whole_ml")), 0.5);
}

}  // namespace
}  // namespace gyrus::testing
