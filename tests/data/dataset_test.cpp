#include <gmock/gmock.h>

#include <algorithm>

#include "data/layouts/case_names.h"
#include "data/phantoms/phantom.h"
#include "data/preparation/inspection.h"
#include "data/tables/text.h"
#include "tests/data/samples.h"

namespace gyrus::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Layouts : public ::testing::Test {
 protected:
  // Discovery goes by names alone.
  void touch(const std::string& names) {
    for (const std::string& file : split(names, ",")) write_file(folder_ / file, "");
  }

  void store_mask(const std::string& stem, const std::vector<float>& values) {
    Volume<float> mask(Grid{{static_cast<int>(values.size()), 1, 1}});
    mask.voxels = values;
    store(folder_ / stem, {mask});
  }

  // Each case as "id grade modalities [mask]".
  std::string found(const Path& inner = "") {
    std::vector<std::string> cases;
    for (const Case& one : open_dataset(folder_ / inner).cases) {
      std::string text = one.id + " " + std::string(name(one.grade));
      for (const auto& [modality, image] : one.images) text += " " + std::string(modality);
      cases.push_back(text + (one.mask ? " mask" : ""));
    }
    return join(cases, "; ");
  }

  std::string scheme(std::string_view labels = {}) {
    return (labels.empty() ? mask_scheme(open_dataset(folder_.path())) : parse_labels(labels)).text();
  }

  ScratchFolder folder_;
};

TEST(RealScans, HaveTheVoxelCountsThatNibabelFinds) {
  if (!real_data()) GTEST_SKIP() << "GYRUS_TEST_DATA is not set";
  const std::map<std::string, std::vector<std::int64_t>> expected{
      {"Brats18_2013_20_1", {217380, 107445, 43379}},
      {"Brats18_2013_24_1", {61746, 43406, 0}},
      {"Brats18_CBICA_AQN_1", {26500, 17430, 9563}},
      {"Brats18_TCIA01_425_1", {38314, 2046, 1662}},
      {"Brats18_TCIA10_637_1", {231951, 92934, 1585}},
      {"BraTS-GLI-00000-000", {57305, 44469, 32731}},
      {"BRATS_001", {111724, 58674, 31485}}};
  std::map<std::string, std::vector<std::int64_t>> counted;
  for (const char* set : {"brats2018", "brats2023", "decathlon"}) {
    const Inspection inspection = inspect_dataset({.path = *real_data() / set});
    EXPECT_THAT(inspection.findings.problems, ElementsAre());
    EXPECT_THAT(inspection.findings.warnings, ElementsAre());
    for (std::size_t i = 0; i < inspection.cases.size(); ++i)
      counted[inspection.data.cases[i].id] = inspection.cases[i].voxels;
  }
  EXPECT_EQ(counted, expected);
}

TEST_F(Layouts, Brats2018TakesGradesFromFoldersAndIgnoresLitter) {
  touch(
      "HGG/a/a_flair.nii.gz, HGG/a/a_t1ce.nii, HGG/a/._a_t1.nii.gz, HGG/.DS_Store, __MACOSX/HGG/a/a_t2.nii,"
      "LGG/é b/é b_T2.NII.GZ, LGG/é b/é b_seg.nii.gz");
  std::filesystem::create_directory_symlink(folder_.path(), folder_ / "HGG/loop");
  EXPECT_EQ(logged([&] { EXPECT_EQ(found(), "a HGG flair t1ce; é b LGG t2 mask"); }), "");
  EXPECT_EQ(found("HGG/a/"), "a HGG flair t1ce");
  EXPECT_EQ(open_dataset(folder_.path()).scheme, brats2018_scheme());
}

TEST_F(Layouts, Brats2020TakesGradesFromItsTableAndKnowsCase355) {
  touch(
      "BraTS20_355/BraTS20_355_t1.nii, BraTS20_355/W39_1998.09.19_Segm.nii, BraTS20_356/BraTS20_356_t1.nii");
  write_file(folder_ / "name_mapping.csv",
             "Grade,BraTS_2019_subject_ID,BraTS_2020_subject_ID\nLGG,NA,BraTS20_355\n");
  EXPECT_EQ(found(), "BraTS20_355 LGG t1 mask; BraTS20_356 unknown t1");
  EXPECT_EQ(found("BraTS20_355"), "BraTS20_355 LGG t1 mask");
  EXPECT_EQ(open_dataset(folder_.path()).layout, Layout::kBrats2018);
}

TEST_F(Layouts, Brats2023DecidesItsSchemeFromAllMasks) {
  const std::string first = "BraTS-GLI-00002-000/BraTS-GLI-00002-000-seg";
  const std::string second = "BraTS-GLI-00002-001/BraTS-GLI-00002-001-seg";
  store_mask(first, {1, 2});
  store_mask(second, {2, 3});
  EXPECT_EQ(scheme(), brats2023_scheme().text());
  EXPECT_EQ(open_dataset(folder_.path()).cases[1].patient, "BraTS-GLI-00002");
  store_mask(first, {2, 4});
  EXPECT_EQ(scheme(), brats2024_scheme().text());
  store_mask(second, {1, 2});
  EXPECT_THAT(refusal([&] { scheme(); }), AllOf(HasSubstr("4 and never 3"), HasSubstr("--labels")));
  EXPECT_EQ(scheme("whole=1+2+4"), "whole=1+2+4");
}

TEST_F(Layouts, OwnFoldersMatchModalitiesByName) {
  touch(
      "p1/T2_FLAIR.nii.gz, p1/T1-Gd.nii, p1/t1_brain.nii, p1/brain_mask.nii, p1/raw/t2.nii, p2/scan_T2w.hdr, "
      "p2/scan_T2w.img, t1.nii");
  EXPECT_THAT(logged([&] { EXPECT_EQ(found(), "p1 unknown flair t1 t1ce; p2 unknown t2"); }),
              AllOf(HasSubstr("brain_mask.nii"), HasSubstr("raw/t2.nii")));
  EXPECT_EQ(open_dataset(folder_.path()).scheme, std::nullopt);
}

TEST_F(Layouts, OwnMasksNeedLabelsUnlessTheirValuesHaveOneMeaning) {
  store_mask("p1/mask", {0, 1});
  EXPECT_THAT(logged([&] { EXPECT_EQ(scheme(), "whole=1"); }),
              HasSubstr("read as a brain tumour's, whole=1"));
  store_mask("p2/mask", {2, 3});
  EXPECT_THAT(refusal([&] { scheme(); }), HasSubstr("Add --labels"));
}

TEST(TumourLabels, ARegionMayListTheValuesOfItsParts) {
  EXPECT_EQ(parse_labels("whole=1+2,core=2"), parse_labels("whole=1,core=2"));
  EXPECT_EQ(parse_labels("enhancing=4,core=1+4,whole=1+2+4"), parse_labels("whole=2,core=1,enhancing=4"));
  for (const char* clash : {"necrosis=1,oedema=1", "core=1,oedema=1", "whole=1,ignore=1"})
    EXPECT_THAT(refusal([&] { parse_labels(clash); }), HasSubstr("1 is used twice"));
}

TEST_F(Layouts, CasesMayShareOneFolder) {
  touch("a_flair.nii, a_seg.nii, b_flair.nii, b_seg.nii");
  EXPECT_EQ(found(), "a unknown flair mask; b unknown flair mask");
  EXPECT_EQ(loose_files({{"t2", folder_ / "b_t2.nii"}, {"flair", folder_ / "a_flair.nii"}}).cases[0].id, "a");
}

TEST_F(Layouts, DecathlonFollowsItsDescription) {
  const auto brain = small_brain();
  const ScratchFolder plain;
  const Scan expected = load_scan(store_case(plain.path(), brain), kAllModalities, brats2018_scheme());
  store(folder_ / "imagesTr/joined", {brain[3], brain[0], brain[1], brain[2]});
  for (int c = 0; c < 4; ++c)
    store(folder_ / ("imagesTr/apart_000" + std::to_string(c)), {brain[(c + 3) % 4]});
  for (const char* id : {"joined", "apart"}) store(folder_ / "labelsTr" / id, {brain[4]});
  const std::string channels = R"({"0": "T2w", "1": "FLAIR", "2": "T1w", "3": "t1gd"})";
  for (
      const std::string& json :
      {R"({"labels": {"0": "background", "1": "non-enhancing tumor", "2": "edema", "4": "enhancing tumour"}, "modality": )" +
           channels,
       R"({"labels": {"background": 0, "NCR": 1, "edema": "2", "ET": 4}, "channel_names": )" + channels}) {
    write_file(folder_ / "dataset.json", json + "}");
    const Dataset data = open_dataset(folder_.path());
    ASSERT_EQ(data.cases.size(), 2U);
    for (const Scan& scan : load_scans(data.cases, kAllModalities, mask_scheme(data))) {
      EXPECT_EQ(scan.voxels, expected.voxels);
      EXPECT_EQ(scan.labels, expected.labels);
    }
  }
  write_file(
      folder_ / "dataset.json",
      R"({"labels": {"whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": 3}, "channel_names": )" +
          channels + "}");
  EXPECT_EQ(scheme(), "enhancing=3,core=2,whole=1");
  touch("imagesTs/new_0001.nii.gz");
  EXPECT_EQ(found("imagesTs"), "new unknown flair");
  write_file(folder_ / "dataset.json", "{");
  EXPECT_THAT(refusal([&] { found(); }), HasSubstr("dataset.json"));
}

TEST_F(Layouts, PaediatricLabelsGoByTheirYear) {
  const std::string stem = "BraTS-PED-00001-000/BraTS-PED-00001-000-seg";
  const auto counts = [&] { return inspect_dataset({.path = folder_.path()}).cases[0].voxels; };
  store_mask(stem, {1, 2, 2, 3, 3, 3, 4});
  EXPECT_THAT(counts(), ElementsAre(7, 6, 1));
  EXPECT_EQ(edition_of(open_dataset(folder_.path())).name, "paediatric-2024");
  store_mask(stem, {1, 2, 2, 3, 3, 3});
  EXPECT_THAT(counts(), ElementsAre(6, 4, 3));
  store_mask("BraTS-GLI-00001-000/BraTS-GLI-00001-000-seg", {1, 2, 3});
  EXPECT_THAT(refusal([&] { scheme(); }), HasSubstr("mixes BraTS challenges"));
}

TEST_F(Layouts, EachChallengeIsKnownByItsNames) {
  for (const auto& [file, edition] :
       std::map<std::string, std::string>{{"BraTS-MET-00001-000-seg", "metastases"},
                                          {"BraTS-MEN-00001-000-seg", "meningioma"},
                                          {"BraTS-MEN-RT-0001-1_gtv", "meningioma-rt"},
                                          {"BraTS-GLI-00001-100-seg", "glioma-2024"},
                                          {"BraTS-SSA-00001-000-seg", "glioma-2023"}}) {
    store_mask(Path(edition) / file.substr(0, file.size() - 4) / file, {0, 1});
    const Dataset data = open_dataset(folder_ / edition);
    EXPECT_EQ(edition_of(data).name, edition);
    EXPECT_EQ(mask_scheme(data).text(), "whole=1") << "a lone 1 is not necrosis";
  }
}

TEST_F(Layouts, DescribedLabelsAreReadOrRefusedByName) {
  store_mask("labelsTr/a", {1, 2, 3});
  const auto read = [&](const std::string& one, const std::string& two, const std::string& three) {
    write_file(folder_ / "dataset.json",
               R"({"channel_names": {"0": "FLAIR"}, "labels": {"background": 0, ")" + one + R"(": 1, ")" +
                   two + R"(": 2, ")" + three + R"(": 3}})");
    return scheme();
  };
  const std::string brats = brats2023_scheme().text();
  EXPECT_EQ(
      read("non-enhancing tumor core", "surrounding non-enhancing FLAIR hyperintensity", "enhancing tissue"),
      brats);
  EXPECT_EQ(read("non-contrast-enhancing", "peritumoral edema", "contrast-enhancing"), brats);
  EXPECT_EQ(read("NCR", "ED", "GD-enhancing tumor"), brats);
  EXPECT_EQ(read("tumor", "enhancing", "ignore"), "enhancing=2,whole=1,unlabelled=3");
  EXPECT_THAT(refusal([&] { read("necrosis", "non-contrast-enhancing", "enhancing"); }),
              AllOf(HasSubstr("'non-contrast-enhancing'"), HasSubstr("--labels")));
  EXPECT_THAT(refusal([&] { read("necrosis and edema", "core", "enhancing"); }),
              HasSubstr("'necrosis and edema'"));
}

TEST_F(Layouts, AValueForEachLesionIsOneRange) {
  store_mask("a/seg", {0, 1, 2, 3, 42});
  EXPECT_THAT(refusal([&] { scheme(); }), HasSubstr("whole=1-255"));
  EXPECT_EQ(scheme("whole=1-255"), "whole=1-255");
  EXPECT_EQ(
      inspect_dataset({.path = folder_.path(), .labels = parse_labels("whole=1-255")}).cases[0].voxels[0], 4);
}

TEST_F(Layouts, LayersOfAMaskAreMergedUnlessTheyConflict) {
  const auto merged = [&](const std::vector<float>& second) {
    std::vector layers(2, Volume<float>(Grid{{4, 1, 1}}));
    layers[0].voxels = {0, 2, 2, 0};
    layers[1].voxels = second;
    return read_mask(store(folder_ / "seg", layers), brats2018_scheme());
  };
  EXPECT_THAT(count_regions(merged({0, 0, 2, 4})), ElementsAre(3, 1, 1));
  EXPECT_THAT(refusal([&] { merged({0, 0, 4, 4}); }), HasSubstr("layers conflict"));
  EXPECT_THAT(refusal([&] { merged({1, 0, 0, 1}); }), HasSubstr("is the background"));
}

TEST_F(Layouts, CasesAreNamedAfterWhatTellsThemApart) {
  touch(
      "same/patient01/nifti/t1.nii, same/patient02/nifti/p02_t1.nii, dated/p01/2024-01-10/t1.nii,"
      "dated/p01/20240611/anat/t1.nii, dated/p02/2024-01-10/t1.nii, odd/p1/work/t1.nii, odd/p2/work/t1.nii,"
      "visits/baseline/p1/t1.nii, visits/followup/p1/t1.nii, spaced/a /t1.nii");
  EXPECT_EQ(found("same/patient01/nifti"), "patient01 unknown t1");
  EXPECT_EQ(found("same"), "p02 unknown t1; patient01 unknown t1");
  EXPECT_EQ(found("odd"), "p1_work unknown t1; p2_work unknown t1");
  EXPECT_EQ(found("spaced"), "a unknown t1");
  const auto patients = [&](const char* inner) {
    return describe_patients(open_dataset(folder_ / inner).cases);
  };
  EXPECT_EQ(patients("dated"), "2 for 3 cases; for example, p01 is p01_2024-01-10, p01_20240611");
  EXPECT_EQ(patients("visits"), "1 for 2 cases; for example, p1 is p1_baseline, p1_followup");
}

TEST(Patients, AreNamesWithoutTheirVisits) {
  for (const char* id : {"p01_visit2", "p01-V3", "p01_tp1", "p01_2024-01-10", "p01_baseline",
                         "p01 follow-up 2", "p01_ses-pre"})
    EXPECT_EQ(patient_of(id), "p01") << id;
  EXPECT_EQ(patient_of("sub-ab_ses-2"), "sub-ab");
  for (const char* id : {"Brats18_2013_11_1", "brain_scan2", "case_001", "Phantom_0_001", "trial_visit1_p07"})
    EXPECT_EQ(patient_of(id), id);
}

TEST_F(Layouts, BidsHasSessionsContrastAndDerivatives) {
  for (const std::string stem :
       {"sub-01/ses-1/anat/sub-01_ses-1", "sub-01/ses-2/anat/sub-01_ses-2", "sub-02/anat/sub-02"}) {
    for (const char* ending : {"_FLAIR.nii.gz", "_T1w.nii.gz", "_ce-gadolinium_T1w.nii.gz"})
      touch(stem + ending);
    for (const char* ending : {"_dseg.nii.gz", "_desc-brain_mask.nii.gz"})
      touch("derivatives/outlines/" + stem + ending);
  }
  EXPECT_EQ(found("sub-01"),
            "sub-01_ses-1 unknown flair t1 t1ce mask; sub-01_ses-2 unknown flair t1 t1ce mask");
  const Dataset data = open_dataset(folder_.path());
  EXPECT_EQ(describe_patients(data.cases),
            "2 for 3 cases; for example, sub-01 is sub-01_ses-1, sub-01_ses-2");
  EXPECT_THAT(data.cases[2].mask_problems, ElementsAre());
  EXPECT_THAT(data.cases[2].images.at("t1ce").path.string(), HasSubstr("ce-gadolinium"));
}

TEST_F(Layouts, TextThatIsNotUtf8IsRefusedAtOnce) {
  write_file(folder_ / "cases.csv", "case,t1\nM\xFCller,a.nii\n");
  EXPECT_THAT(refusal([&] { found("cases.csv"); }), HasSubstr("line 2: is not UTF-8"));
  touch("M\xFCller/t1.nii");
  EXPECT_THAT(refusal([&] { found(); }), HasSubstr("UTF-8"));
}

TEST_F(Layouts, RefuseRepeatedAndUnsafeNames) {
  EXPECT_THAT(refusal([&] { found(); }), HasSubstr("holds no case"));
  touch("HGG/a/a_t1.nii, LGG/A/A_t1.nii");
  EXPECT_THAT(refusal([&] { found(); }), HasSubstr("is repeated"));
  write_file(folder_ / "cases.csv", "case,t1,grade\n../up,a.nii,\nfine,b.nii,4\n");
  EXPECT_THAT(refusal([&] { found("cases.csv"); }),
              AllOf(HasSubstr("'../up' cannot name"), HasSubstr("line 3: the grade '4'")));
}

TEST_F(Layouts, InspectionListsEveryProblem) {
  auto brain = small_brain();
  store_case(folder_ / "good", brain);
  brain[4].voxels[0] = 9;
  store_case(folder_ / "bad", brain);
  touch("bad/flair.nii");
  std::filesystem::remove(folder_ / "bad/t2.nii");
  write_file(folder_ / "slices.csv", "case,first,last\ngood,0,0\nother,1,2\n");
  const Inspection inspection = inspect_dataset({.path = folder_.path(),
                                                 .labels = brats2018_scheme(),
                                                 .slices = folder_ / "slices.csv",
                                                 .slice_base = 0});
  EXPECT_THAT(inspection.findings.problems,
              ElementsAre(HasSubstr("'other' matches no case"), HasSubstr("bad/flair.nii: is empty"),
                          HasSubstr("the value 9"), HasSubstr("its mask has tumour")));
  EXPECT_THAT(inspection.findings.warnings, ::testing::Contains(HasSubstr("no t2")));
  EXPECT_THAT(inspect_dataset({.path = folder_.path(), .channels = {"t2"}}).findings.problems,
              ::testing::Contains(HasSubstr("no t2")));
}

TEST(Phantoms, AreASeededSyntheticBratsSet) {
  const ScratchFolder folder;
  write_phantoms(folder.path(), {.cases = 9, .seed = 1, .size = {8, 8, 8}});
  write_phantoms(folder.path(), {.cases = 4, .size = {32, 36, 28}, .lgg_share = 0.5, .clear_share = 0.25});
  const Inspection inspection = inspect_dataset({.path = folder.path()});
  EXPECT_THAT(inspection.findings.problems, ElementsAre());
  EXPECT_THAT(inspection.findings.warnings, ElementsAre());
  EXPECT_TRUE(inspection.data.synthetic);
  EXPECT_EQ(inspection.data.layout, Layout::kBrats2018);
  ASSERT_EQ(inspection.cases.size(), 4U);
  EXPECT_EQ(std::ranges::count(inspection.data.cases, Grade::kLow, &Case::grade), 2);
  EXPECT_EQ(std::ranges::count_if(inspection.cases,
                                  [](const CaseSummary& one) {
                                    const auto whole = one.voxels.at(0), core = one.voxels.at(1),
                                               enhancing = one.voxels.at(2);
                                    return whole > core && core > enhancing && enhancing > 0;
                                  }),
            3);
}

TEST(Phantoms, GradeChangesOnlyTheLabelsAndOnlyWhenAsked) {
  const auto make = [](double lgg_share, bool dependent) {
    const ScratchFolder folder;
    write_phantoms(
        folder.path(),
        {.cases = 1, .size = {32, 36, 28}, .lgg_share = lgg_share, .labels_depend_on_grade = dependent});
    const Case made = open_dataset(folder.path()).cases[0];
    return std::pair(load_scan(made, kAllModalities).voxels,
                     count_regions(read_mask(made, brats2018_scheme())));
  };
  const auto high = make(0, true);
  const auto low = make(1, true);
  EXPECT_EQ(make(1, false), high);
  EXPECT_EQ(low.first, high.first);
  for (int region = 0; region < 3; ++region) EXPECT_LT(low.second[region], 0.7 * high.second[region]);
}

TEST(Phantoms, NeverReplaceOtherImages) {
  const ScratchFolder folder;
  write_phantoms(folder.path(), {.cases = 1, .size = {8, 8, 8}});
  const Path edited = *open_dataset(folder.path()).cases[0].mask;
  write_file(edited, "precious");
  EXPECT_THAT(refusal([&] { write_phantoms(folder.path(), {.cases = 1}); }), HasSubstr("is not a phantom"));
  EXPECT_EQ(read_file(edited, 100), "precious");
}

}  // namespace
}  // namespace gyrus::testing
