#include "base/random.h"
#include "data/tables/spreadsheet.h"
#include "eval/prediction/output/prediction_folder.h"
#include "eval/scoring/metrics.h"
#include "models/model.h"
#include "tests/apps/workspace.h"
#include "tests/support/spoilt_images.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// The same scan with its axes in a random order and direction.
Grid shuffled_axes(const Grid& grid, Random& random) {
  std::array order{0, 1, 2};
  random.shuffle(order);
  Affine to_old;
  to_old.rows = {};
  Grid result;
  for (int axis = 0; axis < 3; ++axis) {
    const bool flips = random.below(2) == 1;
    result.size[axis] = grid.size[order[axis]];
    to_old.rows[order[axis]][axis] = flips ? -1 : 1;
    to_old.rows[order[axis]][3] = flips ? result.size[axis] - 1 : 0;
  }
  result.to_world = grid.to_world * to_old;
  return result;
}

// One trained model serves all of these, since training is what takes the time.
TEST_F(Commands, CompactLearnsAndPredictsOnAnyGrid) {
  run("phantom --out more --cases 8 --size 32 36 28 --seed 1");
  run("train more --out run --steps 190");  // of which a fifth of the samples lack some modality
  run("predict data --model run --out masks --probabilities --uncertainty");
  run("evaluate masks data --out scores");
  EXPECT_GT(mean_dice("scores", "whole"), 0.9);
  EXPECT_GT(mean_dice("scores", "core"), 0.8);
  EXPECT_GT(mean_dice("scores", "enhancing"), 0.7);

  const Mask mask = predicted_mask("masks", kFirst);
  const auto map = [](const std::string& kind) {
    return NiftiImage("masks/" + kind + "/Phantom_0_001_whole.nii.gz").read_frame().voxels;
  };
  const std::vector<float> probability = map("probabilities"), uncertainty = map("uncertainty");
  for (std::size_t i = 0; i < mask.voxels.size(); ++i) {
    ASSERT_TRUE(mask.voxels[i] == 0 || probability[i] > 0.5F);
    ASSERT_NEAR(uncertainty[i], std::min(probability[i], 1 - probability[i]), 1e-4);
  }

  const auto whole_ml = [](const std::string& id,
                           const std::function<Volume<float>(const Volume<float>&)>& change) {
    copy_case(kFirst, id, change);
    run("predict " + id + " --model run --out changed-masks");
    const Mask changed = predicted_mask("changed-masks", id);
    return volume_ml(changed.voxels, changed.grid, whole_tumour());
  };
  const double clean = volume_ml(mask.voxels, mask.grid, whole_tumour());
  for (int seed = 0; seed < 4; ++seed) {
    const double spoilt = whole_ml(fmt::format("spoilt{}", seed),
                                   [=](const Volume<float>& image) { return spoil(image, Random(seed)); });
    EXPECT_NEAR(spoilt, clean, 0.01 * clean) << seed;
  }
  // Interpolation also blurs, so the match is the same image with its rim cut off again.
  for (const std::vector<float>& weights : {kLinear, kLanczos}) {
    const auto shifted = [&](const Volume<float>& image) { return shift_half(image, weights); };
    const double masked = whole_ml(fmt::format("masked{}", weights.size()), [&](const Volume<float>& image) {
      return masked_again(shifted(image), image);
    });
    EXPECT_NEAR(whole_ml(fmt::format("shifted{}", weights.size()), shifted), masked, 0.03 * masked);
  }

  run("phantom --out clear --cases 3 --size 32 36 28 --clear-share 1 --seed 2");
  run("predict clear --model run --out clear-masks");
  for (const Case& scan_case : open_dataset("clear").cases) {
    EXPECT_EQ(foreground().count(predicted_mask("clear-masks", scan_case.id).voxels), 0);
  }

  run("phantom --out fine --cases 1 --size 64 72 56 --seed 3");
  run("predict fine --model run --out fine-masks --flips");
  run("evaluate fine-masks fine --out fine-scores");
  EXPECT_THAT(run("compare scores scores --cases test.txt --json"), HasSubstr("\"ties\": 2"));
  EXPECT_GT(mean_dice("fine-scores", "whole"), 0.85);

  Random random(1);
  for (int trial = 0; trial < 6; ++trial) {
    const std::string id = "turned" + std::to_string(trial);
    Grid flair_grid;
    for (const auto& [modality, file] : find_case("data", kFirst).images) {
      const Volume<float> image = NiftiImage(file.path).read_frame();
      const Grid grid = shuffled_axes(image.grid, random);
      if (modality == "flair") flair_grid = grid;
      write_nifti(Path(id) / (std::string(modality) + ".nii"), realign(image, grid),
                  NiftiHeader::for_grid(grid));
    }
    run("predict " + id + " --model run --out turned-masks");
    const Mask turned = predicted_mask("turned-masks", id);
    EXPECT_EQ(turned.grid.describe(), flair_grid.describe());
    EXPECT_EQ(realign(turned, mask.grid).voxels, mask.voxels) << flair_grid.describe();
  }
}

TEST_F(Commands, MultiscaleLearnsTheWholeTumour) {
  run("train data --out run --net multiscale --steps 60 --batch 4 --holdout test.txt");
  run("predict data --model run --out masks --cases test.txt --flips");
  run("evaluate masks data --out scores");
  EXPECT_GT(mean_dice("scores", "whole"), 0.6);
  EXPECT_THAT(text_of("scores/cases.csv"), Not(HasSubstr("core")));
}

TEST_F(Commands, UncertaintyLossGivesItsOwnMaps) {
  run("train data --out run --loss uncertainty --steps 100 --holdout test.txt");
  run("predict data --model run --out masks --cases test.txt --uncertainty");
  run("evaluate masks data --out scores");
  EXPECT_TRUE(read_model("run/model.h5").spec.knows_flips);
  EXPECT_GT(mean_dice("scores", "whole"), 0.8);
  EXPECT_TRUE(fs::exists("masks/uncertainty/Phantom_0_001_core.nii.gz"));
}

TEST_F(Commands, TheSameSeedGivesTheSameModel) {
  for (const char* options : {"--out a", "--out b", "--out c --seed 1 --holdout test.txt --spacing 6"})
    run(std::string("train data --steps 3 ") + options);
  EXPECT_EQ(read_model("a/model.h5").arrays, read_model("b/model.h5").arrays);
  EXPECT_NE(checksum(read_model("a/model.h5").arrays), checksum(read_model("c/model.h5").arrays));
  run("train --out d --config c/config.json");
  EXPECT_EQ(checksum(read_model("d/model.h5").arrays), checksum(read_model("c/model.h5").arrays));
}

TEST_F(Commands, TheCommandLineOverrulesAConfigFile) {
  write_file("config.json", R"({"minutes": 5, "folds": 3, "batch": 6, "spacing": [5, 5, 6]})");
  EXPECT_THAT(run("train data --out run --dry-run --config config.json --steps 7 --holdout test.txt"),
              AllOf(HasSubstr("7 steps"), HasSubstr("2 held out"), HasSubstr("batches of 6"),
                    HasSubstr("5 x 5 x 6 mm")));
}

TEST_F(Commands, AFinishedRunIsKeptAndAnotherIsRefused) {
  const std::string command = "train data --out run --holdout test.txt --steps 2";
  const std::string table = run(command);
  const auto written = fs::last_write_time("run/model.h5");
  EXPECT_EQ(run(command + " --threads 1"), table);
  EXPECT_THAT(refused(command + " --seed 4"), HasSubstr("--seed was 0 and is now 4"));
  EXPECT_THAT(refused("train data --out run --steps 2"), HasSubstr("split of case Phantom_0_001"));
  fs::copy_file(*find_case("data", "Phantom_0_003").mask, *find_case("data", "Phantom_0_004").mask,
                fs::copy_options::overwrite_existing);
  EXPECT_THAT(refused(command), HasSubstr("Phantom_0_004"));
  EXPECT_EQ(fs::last_write_time("run/model.h5"), written);
}

TEST_F(Commands, BadInputIsRefusedBeforeAnythingIsWritten) {
  write_file("mine/log.csv", "my notes");
  EXPECT_THAT(refused("train data --out mine --steps 1"), HasSubstr("log.csv"));
  write_file("typo.txt", "Phantom_0_999\n");
  EXPECT_THAT(refused("train data --out run --holdout typo.txt"), HasSubstr("Phantom_0_999"));
  write_file("typo.json", R"({"stepz": 3})");
  EXPECT_THAT(refused("train data --out run --config typo.json"),
              AllOf(HasSubstr("typo.json"), HasSubstr("stepz")));
  EXPECT_THAT(refused("train data --out run --minutes nan"), HasSubstr("--minutes"));
  EXPECT_THAT(run("train data --out run --dry-run"), HasSubstr("155270 parameters"));
  const Path cut = find_case("data", kFirst).images.at("t2").path;
  fs::resize_file(cut, 2000);
  EXPECT_THAT(refused("train data --out run --steps 1"), HasSubstr(cut.filename().string()));
  fs::remove(*find_case("data", "Phantom_0_002").mask);
  EXPECT_THAT(refused("train data --out run --steps 1"), HasSubstr("no mask was found for Phantom_0_002"));
  EXPECT_FALSE(fs::exists("run"));
}

TEST_F(Commands, OneBadCaseDoesNotStopABatch) {
  run("train data --out run --steps 1");
  fs::resize_file(find_case("data", kFirst).images.at("t2").path, 2000);
  run("predict data --model run --out masks --cases test.txt", 2);
  EXPECT_FALSE(fs::exists("masks/Phantom_0_001.nii.gz"));
  EXPECT_TRUE(fs::exists("masks/Phantom_0_002.nii.gz"));
  run("evaluate masks data --out scores", 2);
}

TEST_F(Commands, EachCaseIsPredictedByItsOwnFold) {
  run("train data --out run --folds 2 --fold 0 --steps 5");
  EXPECT_THAT(run("train data --out run --folds 2 --fold 1 --steps 5"), HasSubstr("held out      6"));
  const bool first_fold_has_seen =
      has_seen(read_model("run/fold-0/model.h5").spec, find_case("data", kFirst));
  const auto probability = [](const std::string& data, const std::string& id, const std::string& model) {
    run("predict " + data + " --out masks --replace --probabilities --model " + model);
    return NiftiImage("masks/probabilities/" + id + "_whole.nii.gz").read_frame().voxels;
  };
  const std::string first = "data --cases test.txt";
  const auto own = probability(first, kFirst, first_fold_has_seen ? "run/fold-1" : "run/fold-0");
  EXPECT_NE(probability(first, kFirst, first_fold_has_seen ? "run/fold-0" : "run/fold-1"), own);
  EXPECT_TRUE(read_prediction_record("masks")->seen.contains(kFirst));
  EXPECT_EQ(probability(first, kFirst, "run"), own);
  EXPECT_TRUE(read_prediction_record("masks")->seen.empty());

  run("phantom --out new --cases 1 --size 32 36 28 --seed 5");
  const auto ensemble = probability("new", "Phantom_5_001", "run");
  EXPECT_EQ(probability("new", "Phantom_5_001", "run/fold-0 run/fold-1"), ensemble);
  EXPECT_NE(probability("new", "Phantom_5_001", "run/fold-0"), ensemble);
}

TEST_F(Commands, HeldOutCasesGiveAValidationCurveAndSteerNothing) {
  const std::string quick = " --spacing 10 --crop 16 --batch 2 --steps 300";
  run("train data --out held --holdout test.txt" + quick);
  const Spreadsheet log = read_spreadsheet("held/log.csv", {"step", "validation"});
  std::vector<double> losses;
  for (const SheetRow& row : log.rows()) {
    if (!log.cell(row, "validation").empty()) losses.push_back(log.number(row, "validation"));
  }
  ASSERT_EQ(losses.size(), 3U);
  EXPECT_LT(losses.back(), losses.front());
  EXPECT_THAT(text_of("held/report.html"), HasSubstr("train, validation"));

  write_file("rest.txt", "Phantom_0_003\nPhantom_0_004\nPhantom_0_005\nPhantom_0_006\n");
  run("train data --out alone --cases rest.txt" + quick);
  EXPECT_EQ(checksum(read_model("alone/model.h5").arrays), checksum(read_model("held/model.h5").arrays));
  EXPECT_THAT(text_of("alone/report.html"), Not(HasSubstr("validation")));
}

TEST_F(Commands, FineTuningInheritsAndAdapts) {
  run("train data --out parent --steps 2 --spacing 6");
  run("phantom --out own --cases 3 --size 32 36 28 --seed 1");
  write_file("own.txt", "Phantom_1_001\n");
  EXPECT_THAT(run("train own --out child --from parent --steps 2 --holdout own.txt --modalities t2,flair "
                  "--labels whole=1+2+4"),
              AllOf(HasSubstr("held out, before"), HasSubstr("held out, after"), Not(HasSubstr("core"))));
  const ModelSpec child = read_model("child/model.h5").spec;
  EXPECT_EQ(child.task.preprocessing, (Preprocessing{.channels = channels_named({"t2", "flair"}),
                                                     .spacing = Spacing{6, 6, 6},
                                                     .takes_subsets = true}));
  EXPECT_THAT(child.task.targets, ElementsAre(whole_tumour()));
  EXPECT_TRUE(has_seen(child, find_case("data", kFirst)));
  EXPECT_TRUE(has_seen(child, find_case("own", "Phantom_1_002")));
  EXPECT_FALSE(has_seen(child, find_case("own", "Phantom_1_001")));
  EXPECT_THAT(run("train data --out again --from parent --steps 1 --holdout test.txt"),
              HasSubstr("seen in training, after"));
  EXPECT_THAT(refused("train own --out other --from parent --net multiscale"), HasSubstr("is a compact net"));
  EXPECT_THAT(refused("grade data --out other --from parent --folds 2"), HasSubstr("would be a test case"));
  run("predict own --cases own.txt --model parent child --out masks");
}

}  // namespace
}  // namespace gyrus::testing
