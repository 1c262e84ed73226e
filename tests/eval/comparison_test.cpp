#include <gmock/gmock.h>

#include "base/error.h"
#include "eval/scoring/comparison.h"
#include "tests/eval/folders.h"

namespace gyrus::folder_tests {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using testing::refusal;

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

}  // namespace
}  // namespace gyrus::folder_tests
