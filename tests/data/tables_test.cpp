#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "data/tables/slice_labels.h"
#include "data/tables/splits.h"
#include "data/tables/text.h"
#include "tests/support/files.h"

namespace gyrus::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Cells = std::vector<std::vector<std::string>>;

// Each bit of `form` is one habit of spreadsheets; the top two choose the delimiter.
constexpr int kForms = 3 << 7;
std::string as_saved(const Cells& rows, int form) {
  const auto has = [&](int habit) { return (form >> habit & 1) != 0; };
  const std::string delimiter(1, ",;\t"[form >> 7]);
  const std::string line_end = has(0) ? "\r\n" : "\n";
  std::string text = has(1) ? "\uFEFF" : "";
  if (has(2)) text += "Our study, 2nd round" + delimiter + line_end + line_end;
  for (std::vector<std::string> cells : rows) {
    for (std::string& cell : cells) {
      if (has(3) && !cell.ends_with(".nii")) std::ranges::transform(cell, cell.begin(), ::toupper);
      if (has(4)) cell.insert(0, "\"").append("\"");
      if (has(5)) cell.insert(0, " ").append("\u00A0");
    }
    text += join(cells, delimiter);
    if (has(6)) text.append(delimiter).append(line_end).append(delimiter);
    text += line_end;
  }
  return text;
}

class Tables : public ::testing::Test {
 protected:
  const Path& saved(const std::string& text) {
    std::filesystem::remove(file_);
    write_file(file_, text);
    return file_;
  }

  ScratchFolder folder_;
  Path file_ = folder_ / "name_mapping.csv";
  std::vector<Case> cases_{{.id = "a", .patient = "p"},
                           {.id = "b", .patient = "p", .mask = "b.nii"},
                           {.id = "c d", .patient = "q"}};
};

TEST_F(Tables, EverySavedFormGivesTheCleanResult) {
  write_file(folder_ / "a/a_t1.nii", "");
  for (int form = 0; form < kForms; form += 7) {
    SCOPED_TRACE(form);
    EXPECT_THAT(read_case_list(saved(as_saved({{"case"}, {"c d"}, {"a"}}, form)), cases_), ElementsAre(0, 2));
    EXPECT_THAT(read_case_list(saved(as_saved({{"c d"}, {"a"}}, form & ~4)), cases_), ElementsAre(0, 2));
    EXPECT_THAT(
        read_folds(saved(as_saved({{"fold", "case"}, {"2", "a"}, {"2.0", "b"}, {"1", "c d"}}, form)), cases_)
            .of_case,
        ElementsAre(1, 1, 0));

    std::vector<Case> cases = cases_;
    read_slice_notes(
        saved(
            as_saved({{"case", "first", "last", "kind"}, {"a", "", "", ""}, {"b", "3", "7", "drawn"}}, form)),
        1, cases);
    EXPECT_TRUE(cases[0].slices.value().tumour.value().empty());
    EXPECT_EQ(cases[1].slices.value().drawn.at(0).last, 6);
    EXPECT_FALSE(cases[1].slices->tumour || cases[2].slices);

    const Case listed =
        open_dataset(
            saved(as_saved(
                {{"case", "patient", "t1c", "seg", "grade"}, {"7", "9", "x\\i.nii", "/m.nii", "low"}}, form)))
            .cases.at(0);
    EXPECT_EQ(listed.id + listed.patient, "79");
    EXPECT_EQ(listed.images.at("t1ce").path, folder_ / "x/i.nii");
    EXPECT_EQ(listed.mask, "/m.nii");
    EXPECT_EQ(listed.grade, Grade::kLow);

    saved(as_saved({{"grade", "BraTS_2020_subject_ID"}, {"hgg", "a"}}, form));
    EXPECT_EQ(open_dataset(folder_.path()).cases.at(0).grade, Grade::kHigh);
  }
}

TEST_F(Tables, QuotesProtectSeparators) {
  EXPECT_EQ(open_dataset(saved("case,t1\n\"a, \"\"b\"\"\",x.nii")).cases.at(0).id, "a, \"b\"");
  EXPECT_THAT(refusal([&] { open_dataset(saved("case,t1\na,x,y.nii")); }),
              HasSubstr("line 2: has more cells"));
  EXPECT_THAT(refusal([&] { open_dataset(saved("case,t1,note\na,x.nii,\"oops\nb,y.nii,\n")); }),
              HasSubstr("never closed"));
}

TEST_F(Tables, RefuseWhatIsAmbiguous) {
  const auto list = [&](const std::string& text) {
    return refusal([&] { read_case_list(saved(text), cases_); });
  };
  EXPECT_THAT(list("a\nnobody\nA\n"),
              AllOf(HasSubstr("line 2: 'nobody' matches no case"), HasSubstr("line 3: 'A' is named twice")));
  EXPECT_THAT(list("\n\n"), HasSubstr("names no case"));
  EXPECT_THAT(list(std::string("\xFF\xFE"
                               "a\0",
                               4)),
              HasSubstr("CSV UTF-8"));
  const auto folds = [&](const std::string& text) {
    return refusal([&] { read_folds(saved(text), cases_); });
  };
  EXPECT_THAT(folds("a,0\nb,0\nc d,1"), HasSubstr("no header row"));
  EXPECT_THAT(folds("case,fold,fold\na,0,1"), HasSubstr("two columns"));
  EXPECT_THAT(folds("case,fold\na,0\na,1\nb,x"),
              AllOf(HasSubstr("named twice"), HasSubstr("'x'"), HasSubstr("no fold to c d")));
  EXPECT_THAT(folds("case,fold\na,0\nb,1\nc d,1"), HasSubstr("both are patient p"));
}

TEST_F(Tables, AHoldoutKeepsPatientsWhole) {
  const Split split = hold_out(saved("b\na"), cases_);
  EXPECT_THAT(split.test, ElementsAre(0, 1));
  EXPECT_THAT(split.train, ElementsAre(2));
  EXPECT_THAT(refusal([&] { hold_out(saved("a"), cases_); }), HasSubstr("both are patient p"));
  EXPECT_THAT(refusal([&] { hold_out(saved("a\nb\nc d"), cases_); }), HasSubstr("nothing to train on"));
}

struct Cohort {
  std::vector<Case> cases;
  CaseIndices marked;

  // Every third patient has two cases, every fourth is LGG, and the first few are marked.
  Cohort(int patients, int marked_patients) {
    for (int p = 0; p < patients; ++p) {
      for (int visit = 0; visit < (p % 3 == 0 ? 2 : 1); ++visit) {
        if (p < marked_patients) marked.push_back(static_cast<int>(cases.size()));
        cases.push_back({.patient = std::to_string(p), .grade = p % 4 == 0 ? Grade::kLow : Grade::kHigh});
      }
    }
  }

  int count(
      const CaseIndices& indices, const std::function<bool(int)>& wanted = [](int) { return true; }) const {
    std::set<int> patients;
    for (const int index : indices) patients.insert(std::stoi(cases[index].patient));
    return static_cast<int>(std::ranges::count_if(patients, wanted));
  }
};

TEST(Splits, FoldsAreByPatientStratifiedAndSpread) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const int patients = 8 + seed;
    const int marked = seed % 7;
    const Cohort cohort(patients, marked);
    const Folds folds = make_folds(cohort.cases, 5, seed, cohort.marked);
    EXPECT_EQ(folds.of_case, make_folds(cohort.cases, 5, seed, cohort.marked).of_case);
    EXPECT_NE(folds.of_case, make_folds(cohort.cases, 5, seed + 1, cohort.marked).of_case);
    for (int fold = 0; fold < 5; ++fold) {
      const Split split = folds.split(fold);
      EXPECT_EQ(cohort.count(split.train) + cohort.count(split.test), patients);
      EXPECT_NEAR(cohort.count(split.test), patients / 5.0, 0.99);
      EXPECT_NEAR(cohort.count(split.test, [&](int p) { return p < marked; }), marked / 5.0, 0.99);
      EXPECT_NEAR(cohort.count(split.test, [](int p) { return p % 4 == 0; }), std::ceil(patients / 4.0) / 5,
                  0.99);
    }
  }
  EXPECT_THAT(refusal([] { make_folds(Cohort(3, 0).cases, 4, 0); }), HasSubstr("3 patients"));
}

TEST(Splits, ValidationComesFromTheTrainingSide) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const int marked = seed % 5;
    const Cohort cohort(4 + seed, marked);
    const CaseIndices train = make_folds(cohort.cases, 2, seed).split(0).train;
    const Split split = take_validation(cohort.cases, train, 0.2, seed, cohort.marked);
    CaseIndices joined;
    std::ranges::merge(split.train, split.test, std::back_inserter(joined));
    EXPECT_EQ(joined, train);
    EXPECT_EQ(cohort.count(split.train) + cohort.count(split.test), cohort.count(train));
    EXPECT_EQ(cohort.count(split.test), std::max(1L, std::lround(0.2 * cohort.count(train))));
    const auto is_marked = [&](int p) { return p < marked; };
    EXPECT_EQ(cohort.count(split.test, is_marked), cohort.count(train, is_marked) >= 2 ? 1 : 0);
  }
}

}  // namespace
}  // namespace gyrus::testing
