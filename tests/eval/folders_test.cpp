#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/random.h"
#include "data/tables/text.h"
#include "eval/prediction/output/prediction_folder.h"
#include "eval/reports/patient/page.h"
#include "eval/scoring/comparison.h"
#include "eval/scoring/evaluation.h"
#include "tests/support/files.h"

namespace gyrus {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::refusal;

const Grid kGrid{{16, 12, 10}, Affine::scaling({2, 2, 2})};

std::string contents(const Path& file) { return read_file(file, 1 << 24); }

// A bar of 8x4x4 voxels from x = `start`, whose first half is enhancing.
Mask tumour(int start = 2) {
  Mask mask(kGrid);
  for (int z = 2; z < 6; ++z) {
    for (int y = 2; y < 6; ++y) {
      std::fill_n(&mask.at(start, y, z), 8, kWhole);
      std::fill_n(&mask.at(start, y, z), 4, kWhole | kCore | kEnhancing);
    }
  }
  return mask;
}

void save(const Path& file, const Mask& mask, const LabelScheme& scheme = brats2018_scheme()) {
  write_mask(file, mask, scheme, NiftiHeader::for_grid(mask.grid));
}

Scan plain_scan() {
  Scan scan{kGrid.size, {2, 2, 2}, 1, std::vector<std::int16_t>(kGrid.voxel_count(), 1)};
  scan.to_world = kGrid.to_world;
  static const testing::ScratchFolder folder;
  scan.source = kGrid;
  scan.source_file = folder / "source.nii";
  write_nifti(scan.source_file, Mask(kGrid), NiftiHeader::for_grid(kGrid));
  return scan;
}

PredictionRecord record(const std::string& model, const std::set<std::string>& cases,
                        const std::set<std::string>& seen = {}) {
  return {brats2018_scheme(), tumour_regions(), model, cases, seen};
}

// Masks alone, in the BraTS 2018 layout: the cases a and b are HGG, and c is LGG.
class Folders : public ::testing::Test {
 protected:
  Folders() {
    for (const char* id : {"a", "b"}) save(truth_file("HGG", id), tumour());
    save(truth_file("LGG", "c"), tumour());
  }

  Path truth_file(const char* grade, const std::string& id) const {
    return settings_.data / grade / id / (id + "_seg.nii.gz");
  }
  Path mask_file(const std::string& id) const { return masks_ / (id + ".nii.gz"); }

  // Seen cases are predicted perfectly, and the others two voxels off.
  void predict(const PredictionRecord& asked, Replace replace = Replace::kOwnResults) const {
    PredictionFolder folder(masks_, asked, {}, replace);
    for (const std::string& id : asked.cases)
      folder.write_case(
          id, plain_scan(),
          {.mask = tumour(asked.seen.contains(id) ? 2 : 4), .is_seen = asked.seen.contains(id)});
    folder.finish();
  }

  nlohmann::json summary() const { return nlohmann::json::parse(contents(settings_.out / "summary.json")); }

  Path scores(const std::string& name, const std::string& text) const {
    write_file(scratch_ / name, text);
    return scratch_ / name;
  }

  testing::ScratchFolder scratch_;
  Path masks_ = scratch_ / "masks";
  EvaluationSettings settings_{masks_, scratch_ / "data", scratch_ / "scores"};
};

TEST_F(Folders, PredictWritesMasksMapsPreviewsAndVolumes) {
  PredictionFolder folder(masks_, record("one", {"a"}), {MapKind::kProbability});
  folder.write_case("a", plain_scan(),
                    {tumour(), {{MapKind::kProbability, "core", Volume<float>(kGrid, 0.25)}}});
  EXPECT_EQ(folder.finish().csv(), "case,whole_ml,core_ml,enhancing_ml\na,1.024,0.512,0.512\n");
  EXPECT_EQ(read_mask(mask_file("a"), brats2018_scheme()).voxels, tumour().voxels);
  EXPECT_EQ(NiftiImage(masks_ / "probabilities/a_core.nii.gz").read_frame().at(1, 1, 1), 0.25);
  EXPECT_EQ(contents(masks_ / "previews/a.png").substr(1, 3), "PNG");
  EXPECT_THAT(refusal([&] { predict(record("one", {"b"})); }), HasSubstr("another process"));
}

TEST_F(Folders, PredictRefusesAFileThatItDidNotWriteAndChangesNothing) {
  for (const char* name : {"b.nii.gz", "b.nii", "volumes.csv", "previews"}) {
    write_file(masks_ / name, "precious");
    EXPECT_THAT(refusal([&] { predict(record("one", {"a", "b"})); }),
                HasSubstr(std::string(name) + ": is in the way"));
    EXPECT_EQ(contents(masks_ / name), "precious");
    fs::remove(masks_ / name);
    EXPECT_TRUE(fs::is_empty(masks_));
  }
  EXPECT_THAT(refusal([&] { predict(record("one", {"../a"})); }), HasSubstr("cannot name a file"));
}

TEST_F(Folders, AMaskThatTheUserReplacedIsNeitherOverwrittenNorRemoved) {
  predict(record("one", {"a", "b"}));
  save(mask_file("a"), tumour(5));
  const std::string corrected = contents(mask_file("a"));
  EXPECT_THAT(refusal([&] { predict(record("two", {"a"})); }), HasSubstr("a.nii.gz: is in the way"));
  EXPECT_TRUE(fs::exists(mask_file("b")));
  predict(record("two", {"c"}), Replace::kOtherSettingsToo);
  EXPECT_EQ(contents(mask_file("a")), corrected);
}

TEST_F(Folders, AnotherModelReplacesOnlyWhenToldToAndOnlyWhatItHasMade) {
  predict(record("one", {"a", "b"}));
  const std::string first = contents(mask_file("a")), volumes = contents(masks_ / "volumes.csv");
  EXPECT_THAT(refusal([&] { predict(record("two", {"c"})); }), HasSubstr("add --replace"));
  PredictionFolder(masks_, record("two", {"a", "b"}), {}, Replace::kOtherSettingsToo).finish();
  EXPECT_EQ(contents(masks_ / "volumes.csv"), volumes);
  EXPECT_EQ(read_prediction_record(masks_)->model, "one");

  // It is killed after one of its two cases.
  PredictionFolder(masks_, record("two", {"a", "b"}), {}, Replace::kOtherSettingsToo)
      .write_case("b", plain_scan(), {tumour()});
  EXPECT_EQ(contents(mask_file("a")), first);
  EXPECT_THAT(evaluate(settings_).problems, ElementsAre(HasSubstr("a.nii.gz: is of another model")));
  EXPECT_THAT(refusal([&] { predict(record("two", {"a"})); }), HasSubstr("add --replace"));
  predict(record("two", {"c"}));
  EXPECT_EQ(contents(masks_ / "volumes.csv"),
            "case,whole_ml,core_ml,enhancing_ml,patient,date,notes\nb,1.024,0.512,0.512,b,,\nc,1.024,0.512,0."
            "512,c,,\n");
}

// Calls with any model, cases, scans and options, which may stop anywhere.
TEST_F(Folders, NoSequenceOfCallsLosesAMaskThatItWasNotToldToReplace) {
  struct Made {
    int model, scans;
  };
  int refusals = 0, replacements = 0;
  for (int seed = 0; seed < 8; ++seed) {
    fs::remove_all(masks_);
    Random random(seed);
    std::map<std::string, Made> expected;
    const auto mask_of = [](const Made& made) { return tumour(2 * made.model + made.scans); };
    for (int call = 0; call < 10; ++call) {
      const int model = static_cast<int>(random.below(3));
      const Replace replace = random.below(2) == 0 ? Replace::kOwnResults : Replace::kOtherSettingsToo;
      const std::set<std::string> ids{std::string(1, "abc"[random.below(3)]),
                                      std::string(1, "abc"[random.below(3)])};
      const bool went_on = Findings().attempt([&] {
        PredictionFolder folder(masks_, record(std::to_string(model), ids), {}, replace);
        for (const std::string& id : ids) {
          const Made made{model, random.below(4) == 0 ? 1 : 0};
          Scan scan = plain_scan();
          scan.hashes["flair"].in_world = (made.scans + 1) << 20;
          // Killed with the files written but not yet named.
          if (random.below(4) == 0) return folder.write_case(id, scan, {mask_of(made)}, [](const Effect&) {});
          folder.write_case(id, scan, {mask_of(made)});
          if (const auto held = expected.find(id); held != expected.end()) {
            ASSERT_EQ(held->second.scans, made.scans) << seed;
            ASSERT_TRUE(held->second.model == model || replace == Replace::kOtherSettingsToo) << seed;
            replacements += held->second.model != model ? 1 : 0;
          }
          expected[id] = made;
        }
        if (random.below(2) == 0) folder.finish();
      });
      refusals += went_on ? 0 : 1;
      for (const auto& [id, made] : expected) {
        ASSERT_EQ(read_mask(mask_file(id), brats2018_scheme()).voxels, mask_of(made).voxels) << seed;
        const PredictionRecord now = read_prediction_record(masks_).value();
        ASSERT_EQ(now.outdated.contains(id), now.model != std::to_string(made.model)) << seed;
      }
    }
  }
  EXPECT_GT(refusals, 5);
  EXPECT_GT(replacements, 5);
}

TEST_F(Folders, ASecondWriterLeavesTheFirstOnesWorkAlone) {
  OutputFolder first(masks_, "predict", {"x"});
  Effect publish;
  first.write("x", "whole", [&](const Effect& effect) { publish = effect; });
  EXPECT_EQ(FileLock(masks_ / ".gyrus-predict/lock").try_lock(), FileLock::State::kTaken);
  EXPECT_THAT(refusal([&] { OutputFolder(masks_, "predict", {"y"}); }), HasSubstr("another process"));
  publish();
  EXPECT_EQ(contents(masks_ / "x"), "whole");
}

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

TEST_F(Folders, CompareCountsPatientsAndNotVisits) {
  std::string better = "case,region,dice\n", worse = better, tabled = "case,patient,region,dice\n";
  for (int patient = 1; patient <= 3; ++patient) {
    for (int visit = 1; visit <= 3; ++visit) {
      better += fmt::format("p{0}_visit{1},whole,0.9{0}{1}\n", patient, visit);
      worse += fmt::format("p{}_visit{},whole,0.5\n", patient, visit);
      tabled += fmt::format("p{}_visit{},{},whole,0.5\n", patient, visit, patient == 1 ? "x" : "y");
    }
  }
  EXPECT_EQ(compare_evaluations(scores("a.csv", better), scores("b.csv", worse)).at("whole").p, 0.125);
  EXPECT_EQ(compare_evaluations(scores("a.csv", better), scores("b.csv", tabled)).at("whole").p, 0.25);
}

TEST_F(Folders, VisitsOfSeparateCallsMeetOnOnePageInTheOrderOfTheirDates) {
  const std::string patient = "../a/<b>\xe9";
  for (const auto& [id, date] : {std::pair{"x", "2024-03-01"}, {"y", "2023-12-24"}}) {
    PredictionFolder folder(masks_, record("one", {id}));
    folder.write_case(id, plain_scan(),
                      {.mask = tumour(), .notes = {"<i>"}, .patient = patient, .date = date});
    folder.finish();
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(masks_ / "patients"), {}), 1);
  const std::string page = contents(masks_ / page_name(patient));
  EXPECT_THAT(page, HasSubstr("Volume by visit"));
  EXPECT_LT(page.find("<td>y</td>"), page.find("<td>x</td>"));
  EXPECT_THAT(page, HasSubstr("<td>+0%</td>"));
  for (const char* raw : {"<b>", "<i>"}) {
    EXPECT_THAT(page, Not(HasSubstr(raw)));
    EXPECT_THAT(contents(masks_ / "report.html"), Not(HasSubstr(raw)));
  }
  EXPECT_THAT(contents(masks_ / "report.html"), HasSubstr("href=\"" + page_name(patient)));
  EXPECT_THAT(contents(masks_ / "volumes.csv"), HasSubstr("0.512," + patient + ",2024-03-01,<i>\n"));
}

TEST_F(Folders, NoPageOutlivesTheMaskThatItShows) {
  predict(record("one", {"a", "b"}));
  const std::string stale = contents(masks_ / visit_file_name("a"));
  // It is killed before it writes the pages.
  PredictionFolder(masks_, record("one", {"a"})).write_case("a", plain_scan(), {Mask(kGrid)});
  for (const char* name : {"patients/a.html", "report.html", "volumes.csv"})
    EXPECT_FALSE(fs::exists(masks_ / name)) << name;
  EXPECT_TRUE(fs::exists(masks_ / "patients/b.html"));

  // As if a kill had parted the mask from its part of the page.
  OutputFolder(masks_, "predict", {}).write(visit_file_name("a"), stale);
  predict(record("one", {"c"}));
  EXPECT_THAT(contents(masks_ / "volumes.csv"), HasSubstr("\na,0.000,0.000,0.000,a,"));
  EXPECT_THAT(contents(masks_ / "patients/a.html"), HasSubstr(">0.00<"));
  EXPECT_THAT(contents(masks_ / "patients/a.html"), Not(HasSubstr(">1.02<")));

  predict(record("two", {"c"}), Replace::kOtherSettingsToo);
  EXPECT_FALSE(fs::exists(masks_ / "patients/b.html"));
}

TEST_F(Folders, ACaseWithoutT1ceHasNoOtherVolumeOrScore) {
  Mask outline = tumour();
  for (std::uint8_t& label : outline.voxels) label &= kWhole;
  // Only the mask is left to tell.
  PredictionFolder(masks_, record("one", {"a"}))
      .write_case("a", plain_scan(), {.mask = outline, .is_whole_only = true});
  fs::remove(masks_ / visit_file_name("a"));
  predict(record("one", {"b"}));
  EXPECT_THAT(contents(masks_ / "volumes.csv"), HasSubstr("\na,1.024,,,a,"));
  EXPECT_THAT(contents(masks_ / "patients/a.html"), Not(HasSubstr("<td>tumour core")));
  EXPECT_THAT(contents(masks_ / "patients/b.html"), HasSubstr("<td>tumour core"));

  EXPECT_THAT(evaluate(settings_).warnings, ElementsAre(HasSubstr("without T1ce (1 of 2): a")));
  EXPECT_THAT(contents(settings_.out / "cases.csv"), Not(HasSubstr("a,HGG,core")));
  EXPECT_EQ(summary()["regions"]["whole"]["cases"], 2);
  EXPECT_EQ(summary()["regions"]["core"]["cases"], 1);
  EXPECT_EQ(summary()["regions"]["core"]["dice"]["mean"], 0.5);
  write_file(scratch_ / "a.txt", "a\n");
  settings_.cases = scratch_ / "a.txt";
  evaluate(settings_);
  EXPECT_TRUE(summary()["regions"]["core"]["dice"]["mean"].is_null());
}

TEST_F(Folders, AMaskMovesOntoAnotherImagesGrid) {
  Grid flipped = kGrid;
  flipped.to_world = Affine::scaling({-2, 2, 2}, {30, 0, 0});
  const Path image = scratch_ / "flipped.nii";
  save(image, Mask(flipped));
  const Scan scan = plain_scan();
  // The anatomy lies 4 mm further right in the T2.
  const Affine to_source = Affine::scaling({1, 1, 1}, {-4, 0, 0});
  PredictionFolder(masks_, record("one", {"a"}))
      .write_case("a", scan,
                  {.mask = tumour(),
                   .other_grids = {{"t1", image, flipped}, {"t2", scan.source_file, kGrid, to_source}}});
  EXPECT_EQ(read_mask(masks_ / "grids/a_t1.nii.gz", brats2018_scheme()).voxels,
            realign(tumour(), flipped).voxels);
  EXPECT_EQ(read_mask(masks_ / "grids/a_t2.nii.gz", brats2018_scheme()).voxels, tumour(4).voxels);
  predict(record("one", {"a"}));
  EXPECT_FALSE(fs::exists(masks_ / "grids/a_t1.nii.gz"));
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

TEST_F(Folders, TheSameModelAddsToItsResults) {
  predict(record("one", {"a", "b"}, {"a"}));
  predict(record("one", {"b", "c"}));
  EXPECT_THAT(read_prediction_record(masks_)->cases, ElementsAre("a", "b", "c"));
  EXPECT_THAT(read_prediction_record(masks_)->seen, ElementsAre("a"));
  EXPECT_THAT(contents(masks_ / "volumes.csv"), HasSubstr("\na,1.024"));
  EXPECT_TRUE(fs::exists(masks_ / "previews/a.png"));
}

TEST_F(Folders, AWriterKilledAtAnyMomentLeavesAFolderThatItStillOwns) {
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      try {
        OutputFolder folder(masks_, "predict", {"x", "sub/y"});
        for (int count = 0;; ++count) folder.write(count % 2 == 0 ? "x" : "sub/y", std::to_string(count));
      } catch (const Error&) {
        _exit(1);
      }
    }
    usleep(4000 + 700 * round);
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status)) << round;
  }
  EXPECT_NO_THROW(OutputFolder(masks_, "predict", {"x", "sub/y"}));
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

TEST_F(Folders, AwkwardNamesStayTextAndPairUpInCompare) {
  const std::set<std::string> ids{"=1+1", "'=1+1", "<i>,\"x\";y"};
  for (const std::string& id : ids) save(truth_file("HGG", id), tumour());
  predict(record("one", ids, {"=1+1"}));
  evaluate(settings_);
  EXPECT_THAT(contents(settings_.out / "cases.csv"), Not(HasSubstr("\n=")));
  EXPECT_THAT(contents(settings_.out / "report.html"), Not(HasSubstr("<i>")));
  const Path other = scores(
      "other.csv", "case,region,dice\n=1+1,whole,0\n''=1+1,whole,0.5\n\"<i>,\"\"x\"\";y\",whole,0.25\n");
  // The seen case is left out.
  const PairedComparison whole = compare_evaluations(settings_.out, other).at("whole");
  EXPECT_EQ(whole.wins, 2);
  EXPECT_EQ(whole.difference.mean, 0.375);
}

TEST_F(Folders, ComparePairsByNameAndReadsASpreadsheetsCopy) {
  const Path a = scores("a.csv", "case,region,dice\nx,whole,0.9\ny,whole,0.5\nz,whole,0.25\n");
  const Path b = scores(
      "b.csv",
      "\xEF\xBB\xBFScores;;\r\nDice;Region;Case\r\n0,5;Whole;z\r\n;;\r\n0,5;whole;y\r\n0,1;whole;x\r\n");
  const auto json = nlohmann::json::parse(comparison_json(compare_evaluations(a, b)))["whole"];
  EXPECT_EQ(json["wins"], 1);
  EXPECT_EQ(json["ties"], 1);
  EXPECT_EQ(json["losses"], 1);
  EXPECT_EQ(json["better_percent"], 50);
  EXPECT_EQ(json["p"], 0.5);
}

TEST_F(Folders, CompareRefusesUnequalCasesAndBadRows) {
  const Path a = scores("a.csv", "case,region,dice\nx,whole,0.9\ny,whole,0.5\n");
  const auto against = [&](const std::string& rows) {
    return refusal([&] { compare_evaluations(a, scores("b.csv", "case,region,dice\n" + rows)); });
  };
  EXPECT_THAT(against("x,whole,1\n"), HasSubstr("b.csv: has no whole score for y"));
  EXPECT_THAT(against("x,whole,1\ny,whole,1\nz,whole,1\n"), HasSubstr("a.csv: has no whole score for z"));
  EXPECT_THAT(against("x,whole,1\nx,whole,1\n"), HasSubstr("twice"));
  EXPECT_THAT(against("x,core,1\ny,core,1\n"), HasSubstr("no region in common"));
  EXPECT_THAT(against("x,rim,1\n"), HasSubstr("no region in common"));
  for (const std::string value : {"nan", "", "91", "0.9%"})
    EXPECT_THAT(against("x,whole," + value + "\n"), HasSubstr("from 0 to 1"));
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
}  // namespace gyrus
