// Files that released versions wrote. The README.md of each format's folder says how.
#include "data/preparation/scan.h"
#include "data/tables/spreadsheet.h"
#include "eval/prediction/output/prediction_record.h"
#include "tests/apps/process.h"
#include "tests/apps/workspace.h"
#include "weights/model_file.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

class Frozen : public Commands {
 protected:
  static void unpack(const char* format) {
    const Path fixtures = Path(GYRUS_SOURCE_DIR) / "tests/apps";
    fs::copy(fixtures / "format-1/cases", "cases", fs::copy_options::recursive);
    fs::copy(fixtures / format, ".", fs::copy_options::recursive | fs::copy_options::skip_existing);
    errors_of("gzip -d model.h5.gz interrupted/checkpoint.h5.gz");
  }

  static void expect_the_same_prediction() {
    run("predict cases/a --model model.h5 --out masks --probabilities --precision fp32");
    const auto voxels = [](const Path& file) { return NiftiImage(file).read_frame().voxels; };
    EXPECT_THAT(voxels("masks/probabilities/a_whole.nii.gz"),
                Pointwise(FloatNear(1e-4F), voxels("expected/a_whole.nii.gz")));
    EXPECT_EQ(voxels("masks/a.nii.gz"), voxels("expected/a.nii.gz"));
  }

  static std::vector<double> losses(const Path& log) {
    const Spreadsheet sheet = read_spreadsheet(log, {"loss"});
    std::vector<double> values;
    for (const SheetRow& row : sheet.rows()) values.push_back(sheet.number(row, "loss"));
    return values;
  }
};

class Format1 : public Frozen {
 protected:
  void SetUp() override {
    Commands::SetUp();
    unpack("format-1");
  }

  const std::string train =
      "train cases --from model.h5 --labels whole=1+2+4 --crop 16 --batch 2 --steps 12 --out ";
};

TEST_F(Format1, TheModelPredictsWhatItDid) { expect_the_same_prediction(); }

TEST_F(Format1, TheCheckpointResumes) {
  EXPECT_THAT(errors_of(gyrus(train + "interrupted")), HasSubstr("resuming from step 6\n"));
  EXPECT_THAT(losses("interrupted/log.csv"), Pointwise(DoubleNear(1e-4), losses("expected/log.csv")));
}

TEST_F(Format1, ARunFolderFromBeforeCheckpointsGoesOn) {
  run(train + "begun");
  EXPECT_THAT(refused(train + "begun --seed 1"), HasSubstr("--seed was 0"));
  EXPECT_THAT(losses("begun/log.csv"), Pointwise(DoubleNear(1e-4), losses("expected/log.csv")));
}

TEST_F(Format1, ARunResumesInThePrecisionThatItBeganIn) {
  fs::copy("interrupted", "reference", fs::copy_options::recursive);
  EXPECT_THAT(errors_of(gyrus(train + "interrupted")), HasSubstr(" in fp32\n"));

  // One that began in bf16 keeps that, whichever this processor prefers.
  std::string config = text_of("reference/config.json");
  config.insert(1, R"("arithmetic": ["gyrus 0.2.0 on a GPU in bf16"],)");
  write_file("reference/config.json", config);
  EXPECT_THAT(errors_of(gyrus(train + "reference")), HasSubstr(" in bf16\n"));
}

TEST_F(Format1, TheNamesInAModelCountAsSeenAndAreNotPassedOn) {
  run("predict cases/a --model model.h5 --out masks");
  EXPECT_TRUE(read_prediction_record("masks")->seen.contains("a"));
  run(train + "child");
  const ModelSpec child = read_model("child/model.h5").spec;
  EXPECT_TRUE(child.seen_cases.empty());
  EXPECT_TRUE(has_seen(child, find_case("cases", "a")));
}

TEST_F(Format1, ANewerCheckpointIsRefusedByItsNumber) {
  const Path path = "interrupted/checkpoint.h5";
  ModelFile file = read_model_file(path);
  file.description.replace(file.description.find("\"format\":1"), 10, "\"format\":2");
  write_model_file(path, file);
  EXPECT_THAT(refused(train + "interrupted"),
              AllOf(HasSubstr(path.string()), HasSubstr("checkpoint format 2")));
}

TEST_F(Frozen, AModelOfFormat2PredictsWhatItDidAndKnowsItsCases) {
  unpack("format-2");
  expect_the_same_prediction();
  EXPECT_TRUE(read_prediction_record("masks")->seen.contains("a"));
}

TEST_F(Frozen, AUnet3dOfFormat2PredictsWhatItDid) {
  unpack("format-2");
  errors_of("gzip -d unet3d/model.h5.gz");
  fs::copy("unet3d", ".", fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  expect_the_same_prediction();
}

TEST_F(Frozen, ARunOfFormat2Resumes) {
  unpack("format-2");
  EXPECT_THAT(
      errors_of(gyrus("train cases --from model.h5 --labels whole=1+2+4 --crop 16 --batch 2 --steps 400 "
                      "--precision fp32 --out interrupted")),
      HasSubstr("resuming from step 390\n"));
  EXPECT_THAT(losses("interrupted/log.csv"), Pointwise(DoubleNear(1e-4), losses("expected/log.csv")));
}

}  // namespace
}  // namespace gyrus::testing
