#include <gmock/gmock.h>

#include <algorithm>

#include "data/tables/text.h"
#include "tests/eval/folders.h"

namespace gyrus::folder_tests {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::refusal;

TEST_F(Folders, AnNnUnetPredictionIsReadByItsDescription) {
  for (const char* id : {"a", "b", "c"}) {
    Mask truth = tumour();
    truth.at(8, 3, 3) = kWhole | kCore | kNecrosis;
    save(truth_file(id[0] == 'c' ? "LGG" : "HGG", id), truth);
    save(mask_file(id), truth, parse_labels("oedema=1,necrosis=2,enhancing=3"));
  }
  write_file(masks_ / "dataset.json",
             R"({"labels": {"background": 0, "whole tumor": [1, 2, 4], "tumor core": [1, 4],
                                          "enhancing tumor": [4]}, "regions_class_order": [1, 2, 3]})");
  evaluate(settings_);
  for (const char* region : {"whole", "core", "enhancing"})
    EXPECT_EQ(summary()["regions"][region]["dice"]["mean"], 1);
}

TEST_F(Folders, MasksThatHoldOnlyOneAreOutlines) {
  for (const char* id : {"a", "b", "c"}) save(mask_file(id), tumour(), parse_labels("whole=1"));
  EXPECT_THAT(evaluate(settings_).regions, ElementsAre(whole_tumour()));
  EXPECT_EQ(summary()["regions"]["whole"]["dice"]["mean"], 1);
}

TEST_F(Folders, AFileIsNotScoredAgainstItself) {
  for (const char* name : {"a_seg.nii.gz", "b_seg.nii.gz"}) save(masks_ / name, tumour());
  settings_.data = masks_;
  EXPECT_THAT(refusal([&] { evaluate(settings_); }), HasSubstr("against itself"));
}

TEST_F(Folders, ControlsGetTheirFalseVolumeApartFromTheHeadline) {
  write_nifti(settings_.data / "LGG/d/d_flair.nii.gz", Volume<float>(kGrid, 1), NiftiHeader::for_grid(kGrid));
  predict(record("one", {"a", "d"}));
  EXPECT_THAT(evaluate(settings_).problems, ElementsAre(HasSubstr("--controls")));
  settings_.controls = scores("controls.txt", "d\n");
  EXPECT_TRUE(evaluate(settings_).problems.empty());
  EXPECT_NEAR(summary()["controls"]["d"]["whole_ml"].get<double>(), 1.024, 1e-9);
  EXPECT_EQ(summary()["regions"]["whole"]["dice"]["mean"], 0.75);
  settings_.controls = scores("controls.txt", "a\nd\n");
  EXPECT_THAT(evaluate(settings_).problems, ElementsAre(HasSubstr("is no control")));
}

TEST_F(Folders, PredictAndEvaluateShareAFolder) {
  write_file(masks_ / "report.html", "a training run's");
  predict(record("one", {"a"}));
  settings_.out = masks_;
  evaluate(settings_);
  EXPECT_EQ(contents(masks_ / "report.html"), "a training run's");
  EXPECT_THAT(contents(masks_ / "patients.html"), HasSubstr("patients/a.html"));
  EXPECT_THAT(contents(masks_ / "evaluation.html"), HasSubstr("Dice"));
}

TEST_F(Folders, EvaluateScoresWhatPredictWasAskedForAndKeepsSeenCasesApart) {
  predict(record("one", {"a", "c"}, {"a"}));
  EXPECT_TRUE(evaluate(settings_).problems.empty());
  const std::vector<std::string> lines = split(contents(settings_.out / "cases.csv"), "\n");
  ASSERT_EQ(lines.size(), 7);
  EXPECT_EQ(lines[0],
            "case,grade,region,dice,hd95,lesion_dice,sensitivity,specificity,truth_ml,predicted_ml,lesion_"
            "hd95,patient");
  EXPECT_EQ(lines[4],
            "c,LGG,whole,0.750000,4.000000,0.750000,0.750000,0.982143,1.024000,1.024000,4.000000,c");
  const nlohmann::json json = summary();
  EXPECT_EQ(json["regions"]["whole"]["dice"]["mean"], 0.75);
  EXPECT_EQ(json["grades"]["LGG"]["core"]["dice"]["mean"], 0.5);
  EXPECT_FALSE(json["grades"].contains("HGG"));
  EXPECT_EQ(json["seen"]["whole"]["dice"]["mean"], 1);
}

TEST_F(Folders, WithOnlySeenCasesThereIsNoHeadline) {
  predict(record("one", {"a"}, {"a"}));
  EXPECT_THAT(evaluate(settings_).warnings, ElementsAre(HasSubstr("no headline")));
  EXPECT_TRUE(summary()["regions"]["whole"]["dice"]["mean"].is_null());
}

TEST_F(Folders, EvaluateUsesTheRecordsSchemeAndRegions) {
  PredictionRecord asked = record("one", {"a"}, {"a"});
  asked.scheme = brats2023_scheme();
  asked.regions = {whole_tumour(), enhancing_tumour()};
  predict(asked);
  const Evaluation evaluation = evaluate(settings_);
  EXPECT_EQ(evaluation.regions, asked.regions);
  EXPECT_EQ(evaluation.cases.at(0).regions.at("enhancing").dice, 1);
}

TEST_F(Folders, WithoutARecordEveryCaseCountsAndBadOnesDoNotStopTheRest) {
  save(truth_file("LGG", "d"), tumour());
  save(masks_ / "a_seg.nii", tumour());
  save(mask_file("b"), tumour(), brats2023_scheme());
  write_file(mask_file("c"), "not an image");
  const Evaluation evaluation = evaluate(settings_);
  EXPECT_THAT(evaluation.problems, ElementsAre(HasSubstr("with --prediction-labels"), HasSubstr("c.nii.gz"),
                                               HasSubstr("d counts as a miss")));
  EXPECT_EQ(summary()["regions"]["whole"]["dice"]["mean"], 0.25);
  EXPECT_EQ(summary()["regions"]["whole"]["misses"], 3);

  settings_.cases = scores("list.txt", "b\n");
  settings_.prediction_labels = brats2023_scheme();
  EXPECT_TRUE(evaluate(settings_).problems.empty());
  EXPECT_EQ(summary()["regions"]["enhancing"]["dice"]["mean"], 1);
}

TEST_F(Folders, ACaseThatPredictFailedOnIsAMissAndABrokenTruthIsReported) {
  {
    PredictionFolder folder(masks_, record("one", {"a", "b", "c", "elsewhere"}));
    for (const char* id : {"a", "c"}) folder.write_case(id, plain_scan(), {tumour()});
  }
  write_file(truth_file("LGG", "c"), "not an image");
  const Evaluation evaluation = evaluate(settings_);
  EXPECT_THAT(evaluation.problems,
              ElementsAre(HasSubstr("elsewhere is not scored"), HasSubstr("b counts as a miss"),
                          HasSubstr("c is not scored")));
  EXPECT_EQ(summary()["regions"]["whole"]["dice"]["mean"], 0.5);
}

TEST_F(Folders, FlippedAndCroppedMasksScoreAsTheCleanOnes) {
  Grid flipped = kGrid;
  flipped.to_world = Affine::scaling({-2, 2, 2}, {30, 0, 0});
  save(truth_file("HGG", "b"), realign(tumour(), kGrid.cropped({{2, 2, 2}, {10, 6, 6}})));
  save(mask_file("a"), tumour(4));
  save(mask_file("b"), tumour(4));
  save(mask_file("c"), realign(tumour(4), flipped));
  const Evaluation evaluation = evaluate(settings_);
  ASSERT_EQ(evaluation.cases.size(), 3);
  for (const CaseScores& scored : evaluation.cases) {
    EXPECT_EQ(scored.regions.at("core").dice, 0.5) << scored.id;
    EXPECT_NEAR(scored.regions.at("whole").specificity, 1 - 32.0 / 1792, 1e-12) << scored.id;
  }
}

TEST_F(Folders, EvaluateReplacesOnlyAnEarlierEvaluation) {
  predict(record("one", {"a"}));
  write_file(settings_.out / "report.html", "a training run's");
  EXPECT_THAT(refusal([&] { evaluate(settings_); }), HasSubstr("report.html: is in the way"));
  EXPECT_EQ(contents(settings_.out / "report.html"), "a training run's");
  fs::remove(settings_.out / "report.html");
  evaluate(settings_);
  predict(record("two", {"b"}), Replace::kOtherSettingsToo);
  evaluate(settings_);
  EXPECT_THAT(contents(settings_.out / "cases.csv"), Not(HasSubstr("\na,")));
}

TEST_F(Folders, RealPredictionsScoreAsScipyScoresThem) {
  const auto real = testing::real_data();
  if (!real) GTEST_SKIP() << "GYRUS_TEST_DATA is not set";
  const Evaluation evaluation = evaluate({*real / "predictions", *real / "brats2018", settings_.out});
  EXPECT_EQ(evaluation.problems.size(), 2);  // two of the five cases have no prediction
  const std::vector<std::string> lines = split(contents(*real / "predictions/expected.csv"), "\r\n");
  ASSERT_EQ(lines.size(), 10);
  for (std::size_t line = 1; line < lines.size(); ++line) {
    const std::vector<std::string> expected = split(lines[line], ",");
    const auto scored = std::find_if(evaluation.cases.begin(), evaluation.cases.end(),
                                     [&](const CaseScores& it) { return it.id == expected[0]; });
    ASSERT_NE(scored, evaluation.cases.end());
    const Scores& scores = scored->regions.at(expected[1]);
    EXPECT_NEAR(scores.dice, std::stod(expected[2]), 1e-4) << lines[line];
    EXPECT_NEAR(scores.hd95, std::stod(expected[3]), 1e-4) << lines[line];
  }
}

}  // namespace
}  // namespace gyrus::folder_tests
