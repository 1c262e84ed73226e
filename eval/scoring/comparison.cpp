#include "eval/scoring/comparison.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <vector>

#include "base/json_file.h"
#include "base/log.h"
#include "data/layouts/case_names.h"
#include "data/tables/spreadsheet.h"
#include "data/tables/text.h"
#include "eval/scoring/summary.h"

namespace gyrus {
namespace {

struct DiceScores {
  Path file;
  NamedList<std::map<std::string, double>> regions;  // then by case
  std::set<std::string> seen;
  std::map<std::string, std::string> patients;  // by case, where the table says
};

void keep_listed(DiceScores& scores, const Path& list) {
  std::set<std::string> ids, listed;
  for (const auto& region : scores.regions) ids.insert_range(std::views::keys(region.second));
  std::vector<Case> cases;
  cases.reserve(ids.size());
  for (const std::string& id : ids) cases.push_back({.id = id});
  for (const int index : read_case_list(list, cases)) listed.insert(cases[index].id);
  for (auto& region : scores.regions)
    std::erase_if(region.second, [&](const auto& entry) { return !listed.contains(entry.first); });
}

DiceScores read_dice(const Path& evaluation) {
  DiceScores scores{std::filesystem::is_directory(evaluation) ? evaluation / kCasesFile : evaluation};
  const auto table = read_spreadsheet(scores.file, {"case", "region", "dice"});
  for (const auto& row : table.rows()) {
    const std::string id = unguard_csv_text(table.cell(row, "case"));
    std::string region = unguard_csv_text(table.cell(row, "region"));
    if (is_tumour_label(region)) region = keyword(region);
    const double dice = table.number(row, "dice", 1);
    if (id.empty()) throw InputError("{}: names no case. Fill it in, or remove the row", table.where(row));
    if (region.empty())
      throw InputError("{}: names no region. Fill it in, or remove the row", table.where(row));
    if (const auto patient = table.cell(row, "patient"); !patient.empty())
      scores.patients[id] = unguard_csv_text(patient);
    if (!scores.regions[region].emplace(id, dice).second) {
      throw InputError("{}: gives the {} score of {} twice. Remove one", table.where(row), region, id);
    }
  }
  const Path summary = scores.file.parent_path() / kSummaryFile;
  if (scores.file.filename() == kCasesFile && std::filesystem::exists(summary))
    scores.seen = read_seen_cases(summary);
  return scores;
}

// Refuses `other` if it lacks a case of `scores` in a region that both have. Without T1ce a case has its
// whole tumour scored alone, and is compared only there.
void check_covered(const DiceScores& scores, const DiceScores& other) {
  for (const auto& [region, cases] : scores.regions) {
    if (!other.regions.contains(region)) {
      warn("{}: has no {} scores, so that region is not compared", other.file.string(), region);
      continue;
    }
    std::vector<std::string> absent;
    for (const auto& [id, dice] : cases) {
      const bool is_whole_only = is_tumour_label(region) && other.regions.contains("whole") &&
                                 other.regions.at("whole").contains(id);
      if (!other.regions.at(region).contains(id) && !is_whole_only) absent.push_back(id);
    }
    if (!absent.empty()) {
      throw InputError("{}: has no {} score for {}, as {} has. Evaluate both with the same --cases",
                       other.file.string(), region, join_few(absent), scores.file.string());
    }
  }
}

// The cases that either model trained on, unless that leaves none.
std::set<std::string> cases_to_leave_out(const DiceScores& a, const DiceScores& b) {
  const std::map<std::string, double>& cases = a.regions.begin()->second;
  std::set<std::string> seen;
  for (const auto& [id, dice] : cases) {
    if (a.seen.contains(id) || b.seen.contains(id)) seen.insert(id);
  }
  if (seen.size() == cases.size()) {
    warn("every case was seen in training by one of the models, so this says nothing about new cases");
    return {};
  }
  if (!seen.empty())
    warn("leaving out {} of {} cases, which one of the models trained on", seen.size(), cases.size());
  return seen;
}

// A table that knows of other visits wins over one that made each case its own patient.
std::string patient_in(const DiceScores& a, const DiceScores& b, const std::string& id) {
  for (const DiceScores* scores : {&a, &b}) {
    if (scores->patients.contains(id) && scores->patients.at(id) != id) return scores->patients.at(id);
  }
  return a.patients.contains(id) || b.patients.contains(id) ? id : patient_of(id);
}

}  // namespace

Comparison compare_evaluations(const Path& a, const Path& b, std::uint64_t seed, const Path& case_list) {
  DiceScores first = read_dice(a), second = read_dice(b);
  if (!case_list.empty()) {
    keep_listed(first, case_list);
    keep_listed(second, case_list);
  }
  check_covered(first, second);
  check_covered(second, first);
  const std::set<std::string> left_out = cases_to_leave_out(first, second);

  Comparison comparison;
  for (const auto& [region, cases] : first.regions) {
    if (!second.regions.contains(region)) continue;
    std::vector<double> dice_a;
    std::vector<double> dice_b;
    std::vector<Case> compared;
    std::vector<std::string> patients;
    for (const auto& [id, dice] : cases) {
      if (left_out.contains(id) || !second.regions.at(region).contains(id)) continue;
      compared.push_back({.id = id, .patient = patients.emplace_back(patient_in(first, second, id))});
      dice_a.push_back(dice);
      dice_b.push_back(second.regions.at(region).at(id));
    }
    if (compared.empty()) continue;
    if (comparison.empty()) inform("Patients: {}", describe_patients(compared));
    comparison[region] =
        compare_paired(patient_means(dice_a, patients), patient_means(dice_b, patients), seed);
  }
  if (comparison.empty()) throw InputError("{} and {}: have no region in common", a.string(), b.string());
  return comparison;
}

Cell p_cell(double p) {
  Cell cell(p, 4);
  if (p < 1e-4) cell.text = fmt::format("{:.1e}", p);  // 0.0000 would say too little
  return cell;
}

Table comparison_table(const Comparison& comparison) {
  Table table({"region", "wins", "ties", "losses", "better %", "p", "mean difference", "95% interval"});
  for (const auto& [region, result] : comparison) {
    const Estimate& difference = result.difference;
    table.add_row({region,
                   result.wins,
                   result.ties,
                   result.losses,
                   {result.better_percent, 1},
                   p_cell(result.p),
                   {difference.mean, 4},
                   interval_text(difference.low, difference.high, 4)});
  }
  return table;
}

std::string comparison_json(const Comparison& comparison) {
  OrderedJson json = OrderedJson::object();
  for (const auto& [region, result] : comparison) {
    json[region] = {{"wins", result.wins},
                    {"ties", result.ties},
                    {"losses", result.losses},
                    {"better_percent", result.better_percent},
                    {"p", result.p},
                    {"mean_difference", result.difference.mean},
                    {"low", result.difference.low},
                    {"high", result.difference.high}};
  }
  return json_text(json);
}

}  // namespace gyrus
