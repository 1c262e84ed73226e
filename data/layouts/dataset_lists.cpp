#include <algorithm>
#include <set>

#include "base/error.h"
#include "data/layouts/dataset.h"
#include "data/tables/spreadsheet.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

struct Reading {
  std::set<int> found;
  Findings findings;
};

// Every cell is a name, unless a header marks one column as the names.
Reading read_names(const std::vector<SheetRow>& rows, const CaseFinder& find_case, const Path& list) {
  Reading reading;
  std::optional<std::size_t> column;
  for (const SheetRow& row : rows) {
    if (row.cells[0].starts_with('#') && !find_case(row.cells[0])) continue;
    const auto heading = std::ranges::find_if(row.cells, [&](const std::string& cell) {
      const std::string name = column_name(cell);
      return !find_case(cell) && (name == "case" || (name == "patient" && row.cells.size() == 1));
    });
    if (!column && reading.found.empty() && heading != row.cells.end()) {
      column = heading - row.cells.begin();
      reading = {};  // what stood above was a title
      continue;
    }
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      if (row.cells[i].empty() || i != column.value_or(i)) continue;
      const auto index = find_case(row.cells[i]);
      if (index && reading.found.insert(*index).second) continue;
      reading.findings.problems.push_back(fmt::format("{}, line {}: '{}' {}. Correct or remove it",
                                                      list.string(), row.line, row.cells[i],
                                                      index ? "is named twice" : "matches no case"));
    }
  }
  return reading;
}

}  // namespace

CaseFinder::CaseFinder(const std::vector<Case>& cases) {
  for (int i = 0; i < std::ssize(cases); ++i) indices_.emplace(lower_case(cases[i].id), i);
}

std::optional<int> CaseFinder::operator()(std::string_view id) const {
  const auto found = indices_.find(lower_case(id));
  if (found == indices_.end()) return std::nullopt;
  return found->second;
}

CaseIndices read_case_list(const Path& list, const std::vector<Case>& cases) {
  const std::string text = read_text(list);
  const CaseFinder find_case(cases);
  std::optional<Reading> best;
  for (const char delimiter : kDelimiters) {
    Reading reading = read_names(parse_rows(text, delimiter), find_case, list);
    if (!best || reading.found.size() > best->found.size()) best = std::move(reading);
  }
  best->findings.raise();
  if (best->found.empty()) throw InputError("{}: names no case. Write one name on each line", list.string());
  return {best->found.begin(), best->found.end()};
}

void select_cases(Dataset& data, const Path& list) {
  data.cases = pick(data.cases, read_case_list(list, data.cases));
}

std::vector<Case> pick(const std::vector<Case>& cases, const CaseIndices& indices) {
  std::vector<Case> picked;
  for (const int index : indices) picked.push_back(cases.at(index));
  return picked;
}

}  // namespace gyrus
