#include <gmock/gmock.h>

#include "base/random.h"
#include "eval/reports/patient/page.h"
#include "tests/eval/folders.h"

namespace gyrus::folder_tests {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::refusal;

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

TEST_F(Folders, TheSameModelAddsToItsResults) {
  predict(record("one", {"a", "b"}, {"a"}));
  predict(record("one", {"b", "c"}));
  EXPECT_THAT(read_prediction_record(masks_)->cases, ElementsAre("a", "b", "c"));
  EXPECT_THAT(read_prediction_record(masks_)->seen, ElementsAre("a"));
  EXPECT_THAT(contents(masks_ / "volumes.csv"), HasSubstr("\na,1.024"));
  EXPECT_TRUE(fs::exists(masks_ / "previews/a.png"));
}

}  // namespace
}  // namespace gyrus::folder_tests
