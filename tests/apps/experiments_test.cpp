#include <fmt/core.h>

#include "data/preparation/scan.h"
#include "data/tables/spreadsheet.h"
#include "data/tables/text.h"
#include "eval/prediction/output/prediction_folder.h"
#include "models/model.h"
#include "tests/apps/workspace.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

TEST_F(Commands, TheGradeChangesATypeAwareModelsOutput) {
  run("train data --out run --grade inject --steps 10");
  const auto probability = [](const std::string& grade) {
    run("predict data --cases test.txt --model run --out masks --probabilities --replace --grade " + grade);
    return NiftiImage("masks/probabilities/Phantom_0_001_whole.nii.gz").read_frame().voxels;
  };
  EXPECT_NE(probability("hgg"), probability("lgg"));
}

TEST_F(Commands, GradeRunsFourArmsOnceAndRoutesByGrade) {
  const std::string command = "grade data --out run --folds 3 --steps 4 --curve-points 2";
  run(command + " --fold 1");
  const auto written = fs::last_write_time("run/lgg/fold-1/model.h5");
  EXPECT_THAT(run(command), AllOf(HasSubstr("HGG/LGG"), HasSubstr("type-aware"), HasSubstr("70.3")));
  EXPECT_EQ(fs::last_write_time("run/lgg/fold-1/model.h5"), written);
  EXPECT_EQ(read_spreadsheet("run/table.csv", {"arm", "p"}).rows().size(), 4 * 3);
  EXPECT_THAT(text_of("run/report.html"),
              AllOf(HasSubstr("Figure 1"), HasSubstr("Median: Phantom"), HasSubstr("only 3 cases are LGG")));

  const ModelSpec low = read_model("run/lgg/fold-0/model.h5").spec;
  std::vector<Grade> seen;
  for (const Case& scan_case : open_dataset("data").cases) {
    if (has_seen(low, scan_case)) seen.push_back(scan_case.grade);
  }
  EXPECT_EQ(seen, std::vector(2, Grade::kLow));

  run("predict data --model run --out masks");
  EXPECT_TRUE(read_prediction_record("masks")->seen.empty());
  fs::create_directory("ungraded");
  for (const auto& entry : find_case("data", kFirst).images) fs::copy(entry.second.path, "ungraded");
  run("predict ungraded --model run --out other", 2);
  run("predict ungraded --model run --out other --grade lgg");
}

TEST_F(Commands, UnknownGradesAreRefusedBeforeTraining) {
  fs::rename("data/HGG", "plain");
  EXPECT_THAT(refused("grade plain --out run --folds 2"), HasSubstr("the grade is unknown"));
  EXPECT_THAT(refused("train plain --out run --grade inject"), HasSubstr("the grade is unknown"));
  EXPECT_FALSE(fs::exists("run"));
}

TEST_F(Commands, ADenseNetLearnsFromSliceLabels) {
  keep_slice_labels(3);
  run("train data --out run --slices slices.csv --slice-base 0 --holdout test.txt --steps 160");
  EXPECT_THAT(text_of("run/log.csv"), AllOf(HasSubstr("contours"), HasSubstr("self-training 3")));
  run("predict data --model run --out masks --cases test.txt");
  run("evaluate masks data --out scores");
  EXPECT_GT(mean_dice("scores", "whole"), 0.8);
}

TEST_F(Commands, WeakDeliversTheBetterModelOnValidation) {
  keep_slice_labels(4);
  const std::string command =
      "weak data --out run --slices slices.csv --slice-base 0 --holdout test.txt --spacing 5 5 10 "
      "--study objectives --steps 44 --batch 2";
  const std::string table = run(command);
  EXPECT_THAT(table, AllOf(HasSubstr("FS > MIL"), HasSubstr("FS > ours"), HasSubstr("FS > more FS")));
  const Spreadsheet sheet = read_spreadsheet("run/table.csv", {"stages", "validation"});
  const double before = sheet.number(sheet.rows()[0], "validation"),
               after = sheet.number(sheet.rows()[1], "validation");
  const auto is_delivered = [](const std::string& stage) {
    return text_of("run/model.h5") == text_of("run/stages/all-masks-classifier-" + stage + "/model.h5");
  };
  EXPECT_TRUE((after >= before && is_delivered("fs-ours")) || (before >= after && is_delivered("fs")));
  run("predict data --model run --out masks --cases test.txt");
  EXPECT_TRUE(read_prediction_record("masks")->seen.empty());
}

TEST_F(Commands, WeakNeedsContoursToValidateOn) {
  keep_slice_labels(3);
  EXPECT_THAT(refused("weak data --out run --slices slices.csv --slice-base 0 --holdout test.txt"),
              HasSubstr("needs two"));
}

TEST_F(Commands, ThePapersSettingsAndEveryStudyCanBePlanned) {
  const Path configs = Path(GYRUS_SOURCE_DIR) / "configs";
  for (const char* study :
       {"protocol", "contours", "sets", "no-classifier", "reversed", "baseline", "paper"}) {
    EXPECT_THAT(run(fmt::format("weak data --out run --dry-run --spacing 5 --folds 2 --config {} --study {}",
                                (configs / "weak-paper.json").string(), study)),
                HasSubstr("stopping rule"));
  }
  EXPECT_THAT(run("grade data --out run --dry-run --spacing 5 --folds 2 --config " +
                  (configs / "grade-paper.json").string()),
              HasSubstr("6077738 parameters"));
}

// A study, and words that only its own arms put into the table.
class Studies : public Commands, public ::testing::WithParamInterface<std::pair<const char*, const char*>> {};

TEST_P(Studies, TrainToTheirTableAndAModel) {
  const auto [study, arm] = GetParam();
  EXPECT_THAT(run(fmt::format("weak data --out run --holdout test.txt --spacing 10 10 20 --objective paper "
                              "--contours 4 --steps 8 --batch 2 --study {}",
                              study)),
              HasSubstr(arm));
  const Spreadsheet sheet = read_spreadsheet("run/table.csv", {"stages", "validation"});
  for (const SheetRow& row : sheet.rows()) {
    if (sheet.cell(row, "stages") == "classifier") continue;
    EXPECT_TRUE(std::isfinite(sheet.number(row, "validation")));
  }
  run("predict data --model run --out masks --cases test.txt");
}

INSTANTIATE_TEST_SUITE_P(Paper, Studies,
                         ::testing::Values(std::pair("contours", "500"), std::pair("sets", "10%"),
                                           std::pair("no-classifier", "  FS > MIL"),
                                           std::pair("reversed", "MIL > late FS"),
                                           std::pair("baseline", "full FS")),
                         [](const auto& tried) { return keyword(tried.param.first); });

TEST_F(Commands, DemoLeavesAModelMasksAndScores) {
  run("demo data --out demo --steps 3");
  for (const char* file : {"run/model.h5", "run/report.html", "masks/volumes.csv", "scores/report.html"}) {
    EXPECT_TRUE(fs::exists(Path("demo") / file)) << file;
  }
  EXPECT_THAT(run("inspect demo/run/model.h5 --json"), HasSubstr("\"parameters\": 155270"));
  EXPECT_THAT(run("bench compact --batch 1 --steps 1 --json"),
              AllOf(HasSubstr("samples_per_s"), HasSubstr("peak_bytes")));
}

}  // namespace
}  // namespace gyrus::testing
