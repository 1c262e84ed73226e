#include "data/tables/splits.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "data/tables/spreadsheet.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

enum RandomStream : std::uint8_t { kFolds = 1, kValidation };

struct Patient {
  CaseIndices cases;
  Grade grade = Grade::kUnknown;
  bool spread = false;
};

// The patients in an order from which they can be dealt to the folds like cards. Those of `spread` come
// first, by grade, and then the others with the grades reversed. Each fold then gets an even share of the
// first group, and nearly so of each grade. Within a grade the order is random.
std::vector<Patient> line_up(const std::vector<Case>& cases, const CaseIndices& among,
                             const CaseIndices& spread, Random random) {
  const std::set<int> marked(spread.begin(), spread.end());
  std::map<std::string, Patient> by_name;
  for (const int index : among) {
    Patient& patient = by_name[lower_case(cases[index].patient)];
    patient.cases.push_back(index);
    if (patient.grade == Grade::kUnknown) patient.grade = cases[index].grade;
    patient.spread = patient.spread || marked.contains(index);
  }
  std::vector<Patient> patients;
  patients.reserve(by_name.size());
  for (auto& [name, patient] : by_name) patients.push_back(std::move(patient));
  random.shuffle(patients);
  std::ranges::stable_sort(patients, {}, [](const Patient& patient) {
    return patient.spread ? static_cast<int>(patient.grade) : 10 - static_cast<int>(patient.grade);
  });
  return patients;
}

void refuse_split_patients(const std::vector<Case>& cases, const std::vector<int>& sides, const Path& file) {
  Findings findings;
  std::map<std::string, int> first_case;
  for (int i = 0; i < std::ssize(cases); ++i) {
    const int first = first_case.emplace(lower_case(cases[i].patient), i).first->second;
    if (sides[first] == sides[i]) continue;
    const std::string tie = share_an_image(cases[i].content, cases[first].content)
                                ? "they are copies of the same images, which"
                                : fmt::format("both are patient {}, who", cases[i].patient);
    findings.problems.push_back(
        fmt::format("{}: parts {} from {}, but {} would be trained and tested on. Keep them together",
                    file.string(), cases[i].id, cases[first].id, tie));
  }
  findings.raise();
}

}  // namespace

Split Folds::split(int fold) const {
  if (fold < 0 || fold >= count) throw InputError("there is no fold {}: they are 0 to {}", fold, count - 1);
  Split sides;
  for (int i = 0; i < std::ssize(of_case); ++i) (of_case[i] == fold ? sides.test : sides.train).push_back(i);
  return sides;
}

Folds make_folds(const std::vector<Case>& cases, int count, std::uint64_t seed, const CaseIndices& spread) {
  const std::vector<Patient> patients = line_up(cases, all_indices(cases), spread, Random(seed, kFolds));
  if (count < 2 || count > std::ssize(patients)) {
    throw InputError("{} folds cannot be made from {} patients: choose from 2 up to one for each patient",
                     count, patients.size());
  }
  Folds folds{count, std::vector<int>(cases.size())};
  for (std::size_t i = 0; i < patients.size(); ++i) {
    for (const int index : patients[i].cases) folds.of_case[index] = static_cast<int>(i % count);
  }
  return folds;
}

Folds read_folds(const Path& path, const std::vector<Case>& cases) {
  const Spreadsheet table = read_spreadsheet(path, {"case", "fold"});
  const CaseFinder find_case(cases);
  constexpr int kNone = -1;
  Folds folds{0, std::vector<int>(cases.size(), kNone)};
  Findings findings;
  std::vector<std::string> others;
  for (const SheetRow& row : table.rows()) {
    const auto index = find_case(table.cell(row, "case"));
    if (!index) {
      others.emplace_back(table.cell(row, "case"));
      continue;
    }
    findings.attempt([&] {
      int& fold = folds.of_case[*index];
      if (fold != kNone)
        throw InputError("{}: '{}' is named twice", table.where(row), table.cell(row, "case"));
      const int number = parse_integer(table.cell(row, "fold")).value_or(kNone);
      fold = std::max(number, 0);
      if (number < 0)
        throw InputError("{}: '{}' is not a fold's number", table.where(row), table.cell(row, "fold"));
    });
  }
  // As with --cases. A misspelt name is still refused, since its case has no fold.
  if (!others.empty())
    findings.warnings.push_back(fmt::format("{}: not among the cases: {}", path.string(), join_few(others)));
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (folds.of_case[i] == kNone) missing.push_back(cases[i].id);
  }
  if (!missing.empty()) {
    findings.problems.push_back(
        fmt::format("{}: gives no fold to {}. Add them, or leave them out with --cases", path.string(),
                    join_few(missing)));
  }
  findings.raise();

  const std::set<int> numbers(folds.of_case.begin(), folds.of_case.end());
  folds.count = static_cast<int>(numbers.size());
  if (folds.count < 2) throw InputError("{}: has one fold, which leaves nothing to train on", path.string());
  if (*numbers.rbegin() != folds.count - 1) {
    warn("{}: its folds {} to {} are 0 to {} in --fold and in the run's folders", path.string(),
         *numbers.begin(), *numbers.rbegin(), folds.count - 1);
  }
  for (int& fold : folds.of_case) fold = static_cast<int>(std::distance(numbers.begin(), numbers.find(fold)));
  refuse_split_patients(cases, folds.of_case, path);
  return folds;
}

Split hold_out(const Path& list, const std::vector<Case>& cases) {
  Folds sides{2, std::vector<int>(cases.size())};
  for (const int index : read_case_list(list, cases)) sides.of_case[index] = 1;
  refuse_split_patients(cases, sides.of_case, list);
  Split split = sides.split(1);
  if (split.train.empty())
    throw InputError("{}: holds out every case, which leaves nothing to train on", list.string());
  return split;
}

Split take_validation(const std::vector<Case>& cases, const CaseIndices& train, double share,
                      std::uint64_t seed, const CaseIndices& spread) {
  const std::vector<Patient> patients = line_up(cases, train, spread, Random(seed, kValidation));
  const int total = static_cast<int>(patients.size());
  if (total < 2)
    throw InputError("validation needs a second patient on the training side, which has {}", total);
  const auto part_of = [&](int count) {
    return count < 2 ? 0 : std::clamp(static_cast<int>(std::lround(share * count)), 1, count - 1);
  };
  const int marked = static_cast<int>(std::ranges::count_if(patients, &Patient::spread));
  const int from_marked = part_of(marked);
  const int from_rest = std::clamp(part_of(total) - from_marked, 0, total - marked);

  // Evenly spaced along each part of the line, which takes each grade in proportion.
  std::set<int> chosen;
  for (int i = 0; i < from_marked; ++i) chosen.insert((2 * i + 1) * marked / (2 * from_marked));
  for (int i = 0; i < from_rest; ++i)
    chosen.insert(marked + (2 * i + 1) * (total - marked) / (2 * from_rest));
  Split split;
  for (int i = 0; i < total; ++i)
    std::ranges::copy(patients[i].cases, std::back_inserter(chosen.contains(i) ? split.test : split.train));
  std::ranges::sort(split.train);
  std::ranges::sort(split.test);
  return split;
}

}  // namespace gyrus
