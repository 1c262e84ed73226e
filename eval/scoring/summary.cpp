#include "eval/scoring/summary.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/json_file.h"
#include "eval/scoring/statistics.h"

namespace gyrus {
namespace {

constexpr int kFormat = 1;

struct Column {
  const char* name;
  double Scores::* score;
};
constexpr std::array<Column, 8> kColumns{{{"dice", &Scores::dice},
                                          {"hd95", &Scores::hd95},
                                          {"lesion_dice", &Scores::lesion_dice},
                                          {"sensitivity", &Scores::sensitivity},
                                          {"specificity", &Scores::specificity},
                                          {"truth_ml", &Scores::truth_ml},
                                          {"predicted_ml", &Scores::predicted_ml},
                                          {"lesion_hd95", &Scores::lesion_hd95}}};

template <class Predicate>
CaseGroup group_of(const Evaluation& evaluation, std::string_view title, Predicate belongs) {
  CaseGroup group{std::string(title), {}};
  for (const CaseScores& scored : evaluation.cases) {
    if (belongs(scored)) group.cases.push_back(&scored);
  }
  return group;
}

std::vector<CaseGroup> grade_groups(const Evaluation& evaluation) {
  std::vector<CaseGroup> groups;
  for (const Grade grade : {Grade::kHigh, Grade::kLow, Grade::kUnknown}) {
    CaseGroup group = group_of(evaluation, name(grade),
                               [&](const CaseScores& it) { return !it.seen && it.grade == grade; });
    if (!group.cases.empty()) groups.push_back(std::move(group));
  }
  return groups;
}

OrderedJson group_json(const Evaluation& evaluation, const CaseGroup& group) {
  const auto rounded = [](double value) { return std::round(value * 1e6) / 1e6; };
  OrderedJson json = OrderedJson::object();
  for (const Region& region : evaluation.regions) {
    OrderedJson entry{{"cases", group.scored_in(region).cases.size()}, {"misses", group.misses(region)}};
    for (const Column& column : kColumns) {
      const std::vector<double> values = group.values(region, column.score);
      const Estimate estimate = group.estimate(region, column.score, evaluation.seed);
      entry[column.name] = {{"mean", rounded(estimate.mean)},
                            {"low", rounded(estimate.low)},
                            {"high", rounded(estimate.high)},
                            {"median", rounded(quantile(values, 0.5))}};
    }
    json[region.name()] = entry;
  }
  return json;
}

}  // namespace

CaseGroup CaseGroup::scored_in(const Region& region) const {
  CaseGroup group = *this;
  std::erase_if(group.cases, [&](const CaseScores* it) { return !it->regions.contains(region.name()); });
  return group;
}

std::vector<double> CaseGroup::values(const Region& region, double Scores::* score) const {
  std::vector<double> result;
  result.reserve(cases.size());
  for (const CaseScores* scored : scored_in(region).cases)
    result.push_back(scored->regions.at(region.name()).*score);
  return result;
}

Estimate CaseGroup::estimate(const Region& region, double Scores::* score, std::uint64_t seed) const {
  std::vector<std::string> patients;
  for (const CaseScores* scored : scored_in(region).cases) patients.push_back(scored->patient);
  return estimate_mean(values(region, score), patients, seed);
}

int CaseGroup::misses(const Region& region) const {
  return std::ranges::count_if(scored_in(region).cases,
                               [&](const CaseScores* it) { return it->is_miss(region.name()); });
}

CaseGroup unseen_cases(const Evaluation& evaluation) {
  const bool any_seen = !seen_cases(evaluation).cases.empty();
  return group_of(evaluation, any_seen ? "all unseen" : "all", [](const CaseScores& it) { return !it.seen; });
}

CaseGroup seen_cases(const Evaluation& evaluation) {
  return group_of(evaluation, "seen in training", [](const CaseScores& it) { return it.seen; });
}

std::vector<CaseGroup> case_groups(const Evaluation& evaluation) {
  std::vector<CaseGroup> groups = grade_groups(evaluation);
  if (groups.size() == 1) groups.clear();
  groups.insert(groups.begin(), unseen_cases(evaluation));
  groups.push_back(seen_cases(evaluation));
  std::erase_if(groups, [](const CaseGroup& group) { return group.cases.empty(); });
  return groups;
}

Table summary_table(const Evaluation& evaluation) {
  Table table({"cases", "n", "region", "Dice", "95% interval", "HD95 mm", "lesion Dice", "lesion HD95",
               "sensitivity", "specificity", "misses"});
  for (const CaseGroup& group : case_groups(evaluation)) {
    for (const Region& region : evaluation.regions) {
      const auto average = [&](double Scores::* score, int decimals) {
        return Cell(mean(group.values(region, score)), decimals);
      };
      const Estimate dice = group.estimate(region, &Scores::dice, evaluation.seed);
      table.add_row({group.name,
                     group.scored_in(region).cases.size(),
                     region.name(),
                     {dice.mean, 3},
                     interval_text(dice.low, dice.high, 3),
                     average(&Scores::hd95, 1),
                     average(&Scores::lesion_dice, 3),
                     average(&Scores::lesion_hd95, 1),
                     average(&Scores::sensitivity, 3),
                     average(&Scores::specificity, 4),
                     group.misses(region)});
    }
  }
  return table;
}

Table cases_table(const Evaluation& evaluation, int decimals) {
  std::vector<std::string> columns{"case", "grade", "region"};
  for (const Column& column : kColumns) columns.emplace_back(column.name);
  columns.emplace_back("patient");
  Table table(columns);
  for (const CaseScores& scored : evaluation.cases) {
    for (const auto& [region, scores] : scored.regions) {
      std::vector<Cell> cells{scored.id, name(scored.grade), region};
      for (const Column& column : kColumns) cells.emplace_back(scores.*column.score, decimals);
      cells.emplace_back(scored.patient);
      table.add_row(std::move(cells));
    }
  }
  return table;
}

Table controls_table(const Evaluation& evaluation) {
  std::vector<std::string> columns{"control"};
  for (const Region& region : evaluation.regions)
    columns.push_back(fmt::format("false {} ml", region.name()));
  Table table(columns);
  for (const CaseScores& control : evaluation.controls) {
    std::vector<Cell> cells{control.id + (control.seen ? " (seen in training)" : "")};
    for (const Region& region : evaluation.regions) {
      const bool is_scored = control.regions.contains(region.name());
      cells.emplace_back(is_scored ? control.regions.at(region.name()).predicted_ml : NAN, 3);
    }
    table.add_row(std::move(cells));
  }
  return table;
}

std::string summary_json(const Evaluation& evaluation) {
  OrderedJson controls = OrderedJson::object();
  for (const CaseScores& control : evaluation.controls) {
    for (const auto& [region, scores] : control.regions)
      controls[control.id][fmt::format("{}_ml", region)] = scores.predicted_ml;
  }
  OrderedJson grades = OrderedJson::object();
  for (const CaseGroup& group : grade_groups(evaluation)) grades[group.name] = group_json(evaluation, group);
  std::vector<std::string> seen;
  OrderedJson misses = OrderedJson::array();
  for (const CaseScores& scored : evaluation.cases) {
    if (scored.seen) seen.push_back(scored.id);
    for (const auto& [region, scores] : scored.regions) {
      if (!scored.is_miss(region)) continue;
      const char* cause = scored.missing         ? "no prediction"
                          : scores.truth_ml == 0 ? "empty truth"
                                                 : "empty prediction";
      misses.push_back({{"case", scored.id}, {"region", region}, {"cause", cause}});
    }
  }
  return json_text(
      {{"format", kFormat},
       {"model", evaluation.model},
       {"seed", evaluation.seed},
       {"challenge", evaluation.edition.name},
       {"patients", evaluation.patients},
       {"regions", group_json(evaluation, unseen_cases(evaluation))},
       {"grades", grades},
       {"seen_cases", seen},
       {"seen", seen.empty() ? OrderedJson::object() : group_json(evaluation, seen_cases(evaluation))},
       {"controls", controls},
       {"misses", misses},
       {"problems", evaluation.problems},
       {"warnings", evaluation.warnings}});
}

std::set<std::string> read_seen_cases(const Path& summary) {
  return read_json_file(summary, "evaluate", kFormat, [](const OrderedJson& json) {
    return json.at("seen_cases").get<std::set<std::string>>();
  });
}

std::string interval_text(double low, double high, int decimals) {
  return std::isnan(low) ? "" : fmt::format("{0:.{2}f} to {1:.{2}f}", low, high, decimals);
}

}  // namespace gyrus
