// DICOM that the tests write, through the real dcm2niix.
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "base/error.h"
#include "data/dicom/sequence_names.h"
#include "data/layouts/case_names.h"
#include "data/tables/text.h"
#include "tests/data/samples.h"
#include "tests/support/dicom_writer.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// Oblique, and with values that tell every voxel and series apart.
Volume<float> ramp(int series, int slices = 6, double step = 5) {
  Volume<float> volume(
      Grid{{10, 8, slices}, {{{{-1.6, 1.8, 0, 20}, {-1.2, -2.4, 0, 30}, {0, 0, step, -10}}}}});
  for (std::size_t i = 0; i < volume.voxels.size(); ++i)
    volume.voxels[i] = static_cast<float>(1000 * series + i);
  return volume;
}

void expect_image(const ImageFile& file, const Volume<float>& truth) {
  const Volume<float> read = file.read()->read_frame();
  ASSERT_EQ(read.voxels.size(), truth.voxels.size());
  ASSERT_TRUE(match_voxels(read.grid, truth.grid)) << read.grid.describe();
  EXPECT_EQ(realign(read, truth.grid).voxels, truth.voxels);
  EXPECT_EQ(file.header().grid.describe(), read.grid.describe());
}

class ChangedVariable {
 public:
  ChangedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* const held = std::getenv(name)) before_ = held;
    setenv(name, value.c_str(), 1);
  }
  ~ChangedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

class Dicom : public ::testing::Test {
 protected:
  using Change = std::function<void(DicomSeries&)>;

  std::vector<Path> write(const Path& place, const std::string& modality, const Change& change = {}) const {
    DicomSeries series = usual_series(modality);
    if (change) change(series);
    return write_dicom(root_ / place, ramp(series.number), series);
  }
  void write_study(const Path& place, const Change& change = {}, bool is_flat = false) const {
    for (const char* modality : kModalities)
      write(is_flat ? place : place / fmt::format("SE{}", usual_series(modality).number), modality, change);
  }
  static Change visit(int study, const std::string& id, const std::string& date = "20240110") {
    return [=](DicomSeries& it) { std::tie(it.study, it.patient_id, it.date) = std::tie(study, id, date); };
  }

  Dataset open(const Path& place = "", const ChannelHints& hints = {}) {
    findings_ = {};
    return open_dataset(root_ / place, findings_, hints);
  }
  // Each case as "ID/PATIENT", and its channels if it lacks some.
  std::vector<std::string> found(const Path& place = "") {
    std::vector<std::string> lines;
    for (const Case& it : open(place).cases) {
      lines.push_back(it.id + "/" + it.patient);
      for (const auto& entry : it.images) lines.back() += it.images.size() < 4 ? " " + entry.first : "";
      if (it.mask) lines.back() += " mask";
    }
    return lines;
  }
  std::string problem(const Path& place, const std::string& channel = "flair",
                      const ChannelHints& hints = {}) {
    return join(open(place, hints).cases.at(0).images.at(channel).problems, "\n");
  }

  ScratchFolder root_;
  Findings findings_;
};

TEST_F(Dicom, EveryWayOfStoringAStudyGivesItsVoxels) {
  const Change ways[] = {{},
                         [](DicomSeries& it) { it.ending = ""; },
                         [](DicomSeries& it) { it.has_types = false; },
                         [](DicomSeries& it) { it.has_types = it.has_preamble = false; },
                         [](DicomSeries& it) { it.is_one_file = true; }};
  for (int way = 0; way < std::ssize(ways); ++way) {
    const std::string name = fmt::format("-é {}", way);
    SCOPED_TRACE(name);
    write_study(name, ways[way], way % 2 == 1);
    const Dataset data = open(name, {.names = {kModalities.begin(), kModalities.end()}, .is_complete = true});
    ASSERT_EQ(data.cases.size(), 1);
    EXPECT_EQ(data.cases[0].id, name);
    EXPECT_EQ(data.cases[0].date, "2024-01-10");
    EXPECT_EQ(data.cases[0].choices.size(), 4);
    EXPECT_THAT(findings_.warnings, IsEmpty());
    for (const char* modality : kModalities)
      expect_image(data.cases[0].images.at(modality), ramp(usual_series(modality).number));
  }
}

TEST_F(Dicom, CasesAreNamedAfterTheirFolders) {
  write_study("p1", visit(1, "a"));
  write_study("p2/DICOM/ST0001", visit(2, "b"));
  write_study("p3/2024-01-10", visit(3, "c"));
  write_study("p3/2024-06-01", visit(4, "c", "20240601"), true);
  write_study("p4/before", visit(5, "d"));
  write_study("p4/later", visit(6, "d", "20240601"));
  write("p5/FLAIR/DICOM", "flair", visit(7, "e"));
  write_study("study7", visit(8, "f"));
  fs::copy(root_ / "p1", root_ / "p6", fs::copy_options::recursive);
  EXPECT_THAT(found(), ElementsAre("p1/p1", "p2_ST0001/p2", "p3_2024-01-10/p3", "p3_2024-06-01/p3",
                                   "p4_before/p4", "p4_later/p4", "p5/p5 flair", "p6/p6", "study7/study7"));
  EXPECT_THAT(findings_.warnings, IsEmpty());
}

TEST_F(Dicom, TwoStudiesInOneFolderAreTwoCasesAndTwoPatientsAreRefused) {
  write_study("p1", visit(1, "a"), true);
  write_study("p1", visit(2, "a", "20240601"), true);
  EXPECT_THAT(found("p1"), ElementsAre("p1_2024-01-10/p1", "p1_2024-06-01/p1"));
  write_study("mixed", visit(3, "b"));
  write("mixed/SE9", "t2", visit(4, "c"));
  EXPECT_THAT(problem("mixed"), HasSubstr("holds scans of 2 patients"));
  expect_image(open().cases.at(1).images.at("t2"), ramp(4));
}

TEST_F(Dicom, SeriesThatAnAnonymiserPutInStudiesOfTheirOwnAreOneCase) {
  write_study("p1", [](DicomSeries& it) { it.study = it.number; });
  EXPECT_THAT(found(), ElementsAre("p1/p1"));
}

TEST_F(Dicom, AnOutlineBesideTheSeriesIsTheMask) {
  for (const int i : {1, 2, 3}) write_study(fmt::format("p{}", i), visit(i, std::to_string(i)));
  store(root_ / "p1/tumour", {ramp(0)});
  store(root_ / "p2/SE1/seg", {ramp(0)});
  store(root_ / "p3_seg", {ramp(0)});
  EXPECT_THAT(found("p1"), ElementsAre("p1/p1 mask"));
  EXPECT_THAT(found("p2"), ElementsAre("p2/p2 mask"));
  EXPECT_THAT(found(), ElementsAre("p1/p1 mask", "p2/p2 mask", "p3/p3 mask"));
  EXPECT_THAT(findings_.warnings, IsEmpty());
  write_study("p4/ST1", visit(4, "4"));
  store(root_ / "p4/seg", {ramp(0)});
  EXPECT_THAT(found("p4"), ElementsAre("p4_ST1/p4 mask"));
}

TEST_F(Dicom, ConvertedFilesAreTakenBeforeTheirOriginals) {
  write_study("p1/dicom");
  store(root_ / "p1/nifti/flair", {ramp(0)});
  store(root_ / "p1/nifti/p1_brain", {ramp(0)});
  write_study("p2", visit(2, "b"));
  EXPECT_THAT(found(), ElementsAre("p1/p1", "p2/p2"));  // one file alone gives way
  store(root_ / "p1/nifti/t2", {ramp(1)});
  EXPECT_THAT(found(), ElementsAre("p1/p1 flair t2", "p2/p2"));
  EXPECT_THAT(join(findings_.warnings, "\n"), Not(HasSubstr("p1_brain")));
}

TEST_F(Dicom, SeriesFoldersCanBeGivenOneByOne) {
  write_study("p1");
  const Dataset loose = loose_files({{"flair", root_ / "p1/SE1"}, {"t2", root_ / "p1/SE4/"}});
  EXPECT_EQ(loose.cases[0].id, "p1");
  expect_image(loose.cases[0].images.at("t2"), ramp(4));

  write("other", "t2", visit(2, "b"));
  std::ofstream(root_ / "paths.csv") << "case,flair,t2\na,p1/SE1,p1\nb,p1/SE1,other\n";
  const Dataset table = open("paths.csv");
  expect_image(table.cases[0].images.at("t2"), ramp(4));
  EXPECT_THAT(refusal([&] { table.cases[1].images.at("t2").read(); }), HasSubstr("another patient"));
}

TEST_F(Dicom, SequencesAreNamedByDescriptionTimingsAndAgent) {
  struct Row {
    const char *description, *expected;
    double tr = 0, te = 0, ti = 0;
    bool has_agent = false;
    const char* folder = "";
  };
  for (const Row& row : std::initializer_list<Row>{{"t2_tirm_tra_dark-fluid", "flair"},
                                                   {"3D_Brain_VIEW_FLAIR_SHC", "flair", 4800, 300, 1650},
                                                   {"t2_tirm_tra", "flair", 9000, 90, 2500},
                                                   {"Ax T1 FLAIR", "t1", 2000, 24, 860},
                                                   {"t1_mprage_sag_p2_iso", "t1", 2300, 3, 900},
                                                   {"t1_mpr_tra_KM", "t1ce"},
                                                   {"sT1W_3D_TFE Gd", "t1ce"},
                                                   {"AX FSPGR BRAVO POST", "t1ce"},
                                                   {"SAGT1", "t1ce", 500, 10, 0, true},
                                                   {"T1pre_reg", "t1", 500, 10, 0, true},
                                                   {"T1 post-op", "t1"},
                                                   {"T1 w/o contrast", "t1"},
                                                   {"AX T2 POST", "t2"},
                                                   {"eT2W_TSE", "t2"},
                                                   {"pd+t2_tse_tra", "", 3000, 12},
                                                   {"pd+t2_tse_tra", "t2", 3000, 100},
                                                   {"", "flair", 9000, 120, 2500},
                                                   {"axial", "t1ce", 0, 0, 0, false, "T1-Gd"},
                                                   {"AAHead_Scout", "", 3, 1},
                                                   {"3-Plane Loc T2", ""},
                                                   {"Ax T2* GRE", ""},
                                                   {"t2_swi_tra", ""},
                                                   {"ep2d_diff_ADC", "", 4000, 90},
                                                   {"T1 post SUB", ""},
                                                   {"Sag T2 C-SPINE", ""},
                                                   {"test1", ""}}) {
    const ImageSeries series{.tags = {.description = row.description,
                                      .modality = "MR",
                                      .scanning_sequence = "SE",
                                      .repetition_ms = row.tr,
                                      .echo_ms = row.te,
                                      .inversion_ms = row.ti,
                                      .has_agent = row.has_agent,
                                      .has_pixels = true},
                             .folder_name = row.folder};
    EXPECT_EQ(name_sequence(series).modality, row.expected) << row.description;
    EXPECT_EQ(name_sequence(series).contradiction, "") << row.description;
  }
  write("p1", "t2", [](DicomSeries& it) { it.description = "FLAIR"; });
  EXPECT_THAT(problem("p1"), HasSubstr("has the timings of a t2"));
}

TEST_F(Dicom, TheFullestAndFinestWinsAndATieIsRefused) {
  const auto add = [&](int number, int slices, double step, const char* type = "ORIGINAL") {
    DicomSeries series = usual_series("flair");
    series.number = number;
    series.image_type = type;
    write_dicom(root_ / "p1", ramp(number, slices, step), series);
  };
  add(1, 24, 6);
  add(2, 48, 3);
  add(3, 20, 1);
  add(4, 72, 2, "DERIVED");
  const Case chosen = open().cases[0];
  expect_image(chosen.images.at("flair"), ramp(2, 48, 3));
  EXPECT_THAT(join(chosen.choices, "\n"),
              AllOf(HasSubstr("flair is series 2"), HasSubstr("left out series 3")));
  add(5, 48, 3);
  EXPECT_THAT(problem("p1"), AllOf(HasSubstr("equally good"), HasSubstr("series 5"), HasSubstr("--series")));
  expect_image(open("", {.series = {{"flair", "5"}}}).cases[0].images.at("flair"), ramp(5, 48, 3));
}

TEST_F(Dicom, TheUserOverridesTheChoice) {
  write_study("p1");
  const Case chosen = open("", {.series = {{"t1", "+c"}, {"t2", "none"}}}).cases[0];
  EXPECT_EQ(chosen.images.size(), 2);
  expect_image(chosen.images.at("t1"), ramp(3));
  EXPECT_THAT(problem("p1", "t2", {.series = {{"t2", "77"}}}), HasSubstr("no series matches"));

  write("p1", "flair",
        [](DicomSeries& it) { std::tie(it.study, it.number, it.modality) = std::tuple(2, 9, "CT"); });
  EXPECT_EQ(open("", {.series = {{"t1", "2"}}}).cases.size(), 1);
  EXPECT_THAT(findings_.warnings, ElementsAre(HasSubstr("is CT, not MRI")));
}

TEST_F(Dicom, ASeriesWithTwoEchoesGivesItsT2) {
  for (const int echo : {12, 100}) {
    DicomSeries series{.description = "pd+t2",
                       .repetition_ms = 3000,
                       .echo_ms = 1.0 * echo,
                       .ending = fmt::format(".{}", echo)};
    write_dicom(root_ / "p1", ramp(echo % 10), series);
  }
  expect_image(open().cases[0].images.at("t2"), ramp(0));
}

TEST_F(Dicom, FaultsAreNamedAndStopOnlyTheirOwnCase) {
  fs::remove(write("gap", "flair", visit(1, "a"))[2]);
  write("ct", "flair", [](DicomSeries& it) { it.modality = "CT"; });
  write("good", "flair", visit(2, "b"));
  fs::copy(root_ / "good/IM2_1_1.dcm", root_ / "good/copy");
  DicomSeries turned = usual_series("flair");
  turned.study = 3;
  write_dicom(root_ / "mixed", ramp(1), turned);
  turned.ending = ".b";
  write_dicom(root_ / "mixed", Volume<float>(Grid{{10, 8, 6}}), turned);

  EXPECT_THAT(problem("gap"), HasSubstr("1 of its 6 slices are missing"));
  EXPECT_THAT(problem("ct"), HasSubstr("is CT, not MRI"));
  EXPECT_THAT(problem("mixed"), HasSubstr("mixes slices"));
  const Dataset all = open();
  EXPECT_THAT(findings_.problems, IsEmpty());
  expect_image(all.cases.at(2).images.at("flair"), ramp(1));
}

TEST_F(Dicom, SlicesThatAreMissingAtAnEndAreNoticed) {
  fs::remove(write("p1", "flair").back());
  write("p1", "t2");
  EXPECT_THAT(open().cases[0].images.at("flair").header().warnings,
              ElementsAre(HasSubstr("may be incomplete")));
}

TEST_F(Dicom, AFileThatIsCutAnywhereIsNamed) {
  const Path last = write("p1", "flair").back();
  for (auto size = static_cast<int>(fs::file_size(last)) - 1; size >= 0; size -= 3) {
    fs::resize_file(last, size);
    ASSERT_THAT(problem("p1"), AllOf(HasSubstr(last.filename().string()), HasSubstr("cut short"))) << size;
  }
}

TEST_F(Dicom, DamagedTagsNeverCrash) {
  const Path file = write("p1", "flair")[3];
  const std::string sound = read_file(file, 1 << 20);
  for (int seed = 0; seed < 300; ++seed) {
    Random random(seed);
    std::string bytes = sound;
    for (int i = 0; i < 4; ++i) bytes[random.below(std::ssize(bytes))] = static_cast<char>(random.bits());
    std::ofstream(file, std::ios::binary) << bytes;
    ASSERT_FALSE(open().cases.empty()) << seed;
  }
}

TEST_F(Dicom, NoNameOrNumberOfThePatientIsRepeated) {
  write_study("p1", [](DicomSeries& it) { it.description += " QUIXOTE_alonso hx7654321 29.09.1947"; });
  fs::remove(root_ / "p1/SE4/IM1_4_3.dcm");
  const Case found = open().cases[0];
  std::string all = found.id + found.patient + join(found.choices, "\n");
  for (const auto& [channel, image] : found.images) all += image.path.string() + join(image.problems, "\n");
  EXPECT_THAT(all, HasSubstr("Ax T2 FLAIR *"));
  for (const char* secret : {"quixote", "alonso", "7654321", "1947"})
    EXPECT_THAT(lower_case(all), Not(HasSubstr(secret)));
}

TEST_F(Dicom, TheConverterLeavesNothingAndIgnoresTheUsersDefaults) {
  write("p1", "flair");
  const ImageFile image = open().cases[0].images.at("flair");
  const Path home = root_ / "-a home";
  write_file(home / ".dcm2nii.ini", "isGZ=1\nisMaximize16BitRange=1\nisBIDS=1\nfilename=%n\n");
  const ChangedVariable new_home("HOME", home.string()), temporary("TMPDIR", home.string());
  expect_image(image, ramp(1));
  fs::remove_all(root_ / "p1");
  EXPECT_THAT(refusal([&] { image.read(); }), HasSubstr("could not convert"));
  EXPECT_EQ(std::distance(fs::directory_iterator(home), {}), 1);

  const ChangedVariable no_programs("PATH", home.string());
  EXPECT_THAT(refusal([&] { image.read(); }), HasSubstr("apt install dcm2niix"));
}

TEST(CaseDates, ComeFromNamesThatLeaveNoDoubt) {
  for (const char* name : {"p1_2024-01-25", "20240125", "p1 2024.01.25 b", "25-01-2024", "p_01-25-2024-MR"})
    EXPECT_EQ(date_in(name), "2024-01-25") << name;
  for (const char* name : {"p1", "01-02-2024", "2024-13-01", "HX20240125", "202401251", "Brats18_2013_10_1"})
    EXPECT_EQ(date_in(name), "") << name;
}

TEST(RealDicom, TheGlioblastomaStudyHasItsFourSequences) {
  if (!real_data()) GTEST_SKIP() << "GYRUS_TEST_DATA is not set";
  const Case study = open_dataset(*real_data() / "raw/gbm-dicom").cases.at(0);
  EXPECT_EQ(study.id, "gbm-dicom");
  EXPECT_THAT(study.choices, ElementsAre(HasSubstr("flair is series 36468"), HasSubstr("t1 is series 26401"),
                                         HasSubstr("t1ce is series 11"), HasSubstr("t2 is series 37870")));
  const Grid reference = read_image_header(*real_data() / "raw/references/gbm-dicom_brain.nii.gz").grid;
  for (const auto& entry : study.images)
    EXPECT_TRUE(match_voxels(entry.second.read()->header().grid, reference));
}

}  // namespace
}  // namespace gyrus::testing
