// What the commands make of a case's name, patient and content, and of a run that is not whole.
#include "apps/distributed.h"
#include "base/json_file.h"
#include "eval/prediction/output/prediction_record.h"
#include "tests/apps/process.h"
#include "tests/apps/workspace.h"
#include "tests/support/spoilt_images.h"
#include "weights/model_file.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Cases : public Commands {
 protected:
  static std::string phantom(int number) { return fmt::format("Phantom_0_00{}", number); }
  static void copy_with_mask(int number, const Path& folder) {
    copy_case(phantom(number), folder);
    fs::copy(*find_case("data", phantom(number)).mask, folder / "seg.nii.gz");
  }
  static OrderedJson config(const Path& run) { return OrderedJson::parse(text_of(run / kConfigFile)); }

  const std::string quick = " --spacing 10 --crop 16 --batch 2 --steps 2";
};

TEST_F(Cases, SeenGoesByContentAndPatientAndTheModelHoldsNoName) {
  copy_with_mask(1, "own/H123456_visit1");
  copy_with_mask(2, "own/H654321");
  run("train own --out run" + quick);
  EXPECT_THAT(text_of("run/model.h5") + text_of("run/checkpoint.h5"),
              AllOf(Not(HasSubstr("123456")), Not(HasSubstr("654321"))));

  copy_case(phantom(1), "new/renamed_visit1");
  copy_case(phantom(3), "new/renamed_visit2");
  copy_case(phantom(4), "new/H654321");
  run("predict new --model run --out masks");
  EXPECT_THAT(read_prediction_record("masks")->seen, ElementsAre("renamed_visit1", "renamed_visit2"));
}

TEST_F(Cases, SplitsKeepVisitsAndCopiesTogether) {
  for (const auto& [number, id] :
       {std::pair(1, "first"), {1, "copy"}, {2, "p2_visit1"}, {3, "p2_visit2"}, {4, "other"}})
    copy_with_mask(number, Path("own") / id);
  for (const auto& [id, cause] :
       {std::pair("copy", "copies of the same images"), {"p2_visit2", "both are patient p2"}}) {
    write_file("list.txt", id);
    EXPECT_THAT(refused("train own --out run --holdout list.txt" + quick), HasSubstr(cause));
  }
  EXPECT_THAT(run("train own --out run --dry-run" + quick), HasSubstr("Patients: 3 for 5 cases"));
  run("train own --out run --folds 3" + quick);
  const OrderedJson split = config("run")["split"];
  EXPECT_EQ(split["first"], split["copy"]);
  EXPECT_EQ(split["p2_visit1"], split["p2_visit2"]);
}

TEST_F(Cases, AMaskOfOtherScansIsNeverReplaced) {
  run("train data --out run" + quick);
  for (const int number : {1, 2}) {
    copy_case(phantom(number), fmt::format("patient{}/nifti", number));
    run(fmt::format("predict patient{}/nifti --model run --out masks", number));
  }
  const std::string first = text_of("masks/patient1.nii.gz");
  EXPECT_TRUE(fs::exists("masks/patient2.nii.gz"));
  run("predict patient1 --model run --out masks");
  copy_case(phantom(3), "elsewhere/patient1");
  EXPECT_THAT(errors_of(gyrus("predict elsewhere --model run --out masks --replace"), 2),
              AllOf(HasSubstr("is the mask of other scans"), HasSubstr("1 of 1 cases failed")));
  EXPECT_THAT(refused("predict patient1 --model run --out masks --flips"), HasSubstr("--replace"));
  EXPECT_TRUE(text_of("masks/patient1.nii.gz") == first);
}

TEST_F(Cases, TheModelsLabelsAreWrittenAndEnhancingNeedsContrast) {
  run("train data --out run --modalities flair,t2 --labels oedema=1,necrosis=2,enhancing=4" + quick);
  EXPECT_THAT(errors_of(gyrus("predict data --cases test.txt --model run --out masks")),
              AllOf(HasSubstr("necrosis=2,oedema=1,enhancing=4"), HasSubstr("has no T1ce")));
  EXPECT_THAT(text_of("masks/volumes.csv"),
              AllOf(HasSubstr("case,whole_ml,core_ml,patient,date,notes\n"), HasSubstr("has no T1ce")));
  run("predict data --cases test.txt --model run --out plain --labels whole=7");
  EXPECT_EQ(read_prediction_record("plain")->scheme.text(), "whole=7");
}

TEST_F(Cases, AModelThatLearntFromHeadsTakesThemAsTheyAre) {
  copy_case(kFirst, "heads/a", with_skull);
  fs::copy(*find_case("data", kFirst).mask, "heads/a/seg.nii.gz");
  run("train heads --out run --with-skulls" + quick);
  EXPECT_EQ(read_model("run/model.h5").spec.task.preprocessing.anatomy, Anatomy::kHead);
  EXPECT_THAT(errors_of(gyrus("predict heads --model run --out masks")), Not(HasSubstr("skull was removed")));
}

TEST_F(Cases, OneScanThatIsTooLargeFailsAlone) {
  run("train data --out run --modalities flair" + quick);
  copy_case(kFirst, "mixed/small");
  // A header that claims 1.7 GB, and a sparse file.
  const Grid grid{{1200, 1200, 1200}, Affine::scaling({0.2, 0.2, 0.2})};
  write_nifti("mixed/large/flair.nii", Volume<std::uint8_t>(Grid{{1, 1, 1}}),
              NiftiHeader::for_grid({{1, 1, 1}, grid.to_world}));
  std::string header = text_of("mixed/large/flair.nii");
  for (const int place : {42, 44, 46}) header.replace(place, 2, "\xB0\x04");
  write_file("mixed/large/flair.nii", header);
  fs::resize_file("mixed/large/flair.nii", 352 + grid.voxel_count());
  EXPECT_THAT(
      errors_of("ulimit -d 1000000; " + gyrus("predict mixed --model run --out masks --threads 1"), 2),
      HasSubstr("large/flair.nii: needs 1647 MB"));
  EXPECT_TRUE(fs::exists("masks/small.nii.gz"));
}

TEST_F(Cases, AnUnfinishedRunIsRefusedAndADamagedOneMended) {
  const std::string train = "train data --out run --folds 2" + quick;
  run(train + " --fold 0");
  EXPECT_THAT(refused("predict data --model run --out masks"), HasSubstr("lacks fold-1/model.h5"));
  const std::string table = run(train), model = text_of("run/fold-1/model.h5");
  fs::remove("run/fold-0/scores.csv");
  fs::resize_file("run/fold-1/model.h5", 5000);
  EXPECT_THAT(refused(train + " --fold 0"), HasSubstr("fold-1/model.h5"));
  EXPECT_EQ(run(train), table);
  EXPECT_TRUE(text_of("run/fold-1/model.h5") == model);
  EXPECT_THAT(run("inspect run"), AllOf(HasSubstr("fold-0/model.h5"), HasSubstr("155270")));
}

TEST_F(Cases, ARunUnderMinutesIsRepeatedFromItsConfig) {
  run("train data --out timed --spacing 10 --crop 16 --batch 2 --minutes 0.01");
  OrderedJson changed = config("timed");
  run("train --config timed/config.json --out again");
  EXPECT_TRUE(text_of("again/model.h5") == text_of("timed/model.h5"));

  changed["derived"]["steps"] = 20;
  changed["schedule"] = {{".", {{0, 5, 30}, {0, 25, 27}}}};
  write_file("changed.json", changed.dump());
  run("train --config changed.json --out revised");
  EXPECT_EQ(read_model_file("revised/checkpoint.h5").step, 27);
}

TEST_F(Cases, NoCommandOverwritesAFileOfAnotherKind) {
  write_file("model.h5", "precious");
  EXPECT_THAT(refused("explain compact --trace model.h5"), HasSubstr("is not an earlier trace"));
  EXPECT_THAT(refused("check --report model.h5"), HasSubstr("is not an earlier report"));
  EXPECT_EQ(text_of("model.h5"), "precious");
  for (int call = 0; call < 2; ++call)
    run("explain compact --batch 2 --size 16x16 --steps 1 --trace step.json");
}

TEST_F(Cases, NumbersAreDecimalAndAFailedWriteIsAFailure) {
  EXPECT_THAT(run("train data --out run --dry-run --steps 010 --batch 08"),
              AllOf(HasSubstr(" 10 steps"), HasSubstr("batches of 8 ")));
  EXPECT_THAT(errors_of("(" + gyrus("inspect data") + " >/dev/full)", 1), HasSubstr("standard output"));
}

TEST(Threads, FitTheShareOfCores) {
  EXPECT_EQ(fair_threads(32, 4, std::nullopt, 8), 8);  // eight ranks, four on each socket
  EXPECT_EQ(fair_threads(64, 1, 2, 1), 2);
  EXPECT_EQ(fair_threads(64, 4, 2, 4), 1);
}

}  // namespace
}  // namespace gyrus::testing
