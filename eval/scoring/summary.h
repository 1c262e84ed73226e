#pragma once

#include <set>
#include <string>
#include <vector>

#include "eval/reports/report.h"
#include "eval/reports/table.h"
#include "eval/scoring/evaluation.h"
#include "eval/scoring/statistics.h"

// An evaluation as tables and files.
namespace gyrus {

inline constexpr const char* kCasesFile = "cases.csv";
inline constexpr const char* kSummaryFile = "summary.json";

// Cases that are averaged together.
struct CaseGroup {
  std::string name;
  std::vector<const CaseScores*> cases;

  // Those that have scores for the region. Only they count in the figures below.
  CaseGroup scored_in(const Region& region) const;
  std::vector<double> values(const Region& region, double Scores::* score) const;
  Estimate estimate(const Region& region, double Scores::* score, std::uint64_t seed) const;
  int misses(const Region& region) const;
};

// The cases behind the headline figures, and the rest. Either may be empty.
CaseGroup unseen_cases(const Evaluation& evaluation);
CaseGroup seen_cases(const Evaluation& evaluation);
// The unseen cases, those of each grade if there are several, and the seen cases. None is empty.
std::vector<CaseGroup> case_groups(const Evaluation& evaluation);

// The means for each group and region.
Table summary_table(const Evaluation& evaluation);
// A row for each case and region: cases.csv.
Table cases_table(const Evaluation& evaluation, int decimals);

// The volume that was marked in each case without tumour.
Table controls_table(const Evaluation& evaluation);

std::string summary_json(const Evaluation& evaluation);
// The cases that a summary.json lists as seen in training.
std::set<std::string> read_seen_cases(const Path& summary);

// Such as "0.812 to 0.874". Empty if it is undefined.
std::string interval_text(double low, double high, int decimals);

}  // namespace gyrus
