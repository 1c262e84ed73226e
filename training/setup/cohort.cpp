#include "training/setup/cohort.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "data/layouts/case_names.h"
#include "data/preparation/load_scans.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

std::vector<Fold> make_splits(const ExperimentOptions& options, const std::vector<Case>& cases,
                              int default_folds) {
  const int count = options.split.folds > 0 ? options.split.folds : default_folds;
  if (!options.split.holdout.empty() || (count == 0 && options.split.splits.empty())) {
    if (options.split.fold)
      throw InputError("--fold needs folds. Give --folds N or --splits FILE, and no --holdout");
    return {{"", options.split.holdout.empty() ? Split{all_indices(cases), {}}
                                               : hold_out(options.split.holdout, cases)}};
  }

  CaseIndices contoured = all_indices(cases);
  std::erase_if(contoured, [&](int i) { return !cases[i].has_mask(); });
  const Folds folds = options.split.splits.empty() ? make_folds(cases, count, options.seed, contoured)
                                                   : read_folds(options.split.splits, cases);
  if (options.split.fold && *options.split.fold >= folds.count) {
    throw InputError("--fold {}: the folds are numbered 0 to {}", *options.split.fold, folds.count - 1);
  }
  std::vector<Fold> result(folds.count);
  for (int k = 0; k < folds.count; ++k)
    result[k] = {fmt::format("fold-{}", k), folds.split(k), options.split.fold.value_or(k) == k};
  return result;
}

}  // namespace

Cohort::Cohort(const ExperimentOptions& options, int default_folds, bool is_format_1)
    : data(open_dataset(options.data.path,
                        {.names = options.data.channels, .series = options.data.raw.series})),
      scheme(options.data.labels ? *options.data.labels : mask_scheme(data)),
      every_case_(data.cases),
      is_format_1_(is_format_1) {
  if (!options.data.slices.empty())
    read_slice_notes(options.data.slices, options.data.slice_base, data.cases);
  for (Case& scan_case : data.cases) {
    if (scan_case.slices) scan_case.slices->trusts_mask = is_format_1;
  }
  if (!options.data.cases.empty()) select_cases(data, options.data.cases);
  if (!is_format_1) allow_raw_scans(data.cases, options.data.raw);

  std::vector<std::string> unlabelled;
  for (const Case& scan_case : data.cases) {
    if (!scan_case.has_mask() && !scan_case.slices && scan_case.mask_problems.empty())
      unlabelled.push_back(scan_case.id);
  }
  if (!unlabelled.empty() && options.data.slices.empty()) {
    throw InputError(
        "{}: no mask was found for {}. Add the masks, label slices with --slices, or leave such cases "
        "out with --cases",
        options.data.path.string(), join_few(unlabelled));
  }
  if (!unlabelled.empty())
    warn("nothing is learnt from cases with no mask and no slice labels: {}", join_few(unlabelled));
  split_ = [options, default_folds, is_format_1](std::vector<Case> cases) {
    for (Case& scan_case : cases) {
      if (is_format_1 && scan_case.patient_is_inferred) scan_case.patient = scan_case.id;
    }
    return make_splits(options, cases, default_folds);
  };
  folds = split_(data.cases);
  if (options.data.cache.empty()) return;
  cache.emplace(options.data.cache,
                static_cast<std::uint64_t>(std::min(options.data.cache_limit * 1e9, 1e18)));
  if (options.dry_run) cache = cache->without_eviction();
}

void Cohort::load(const Preprocessing& preprocessing) {
  scans = load_scans(data.cases, preprocessing, scheme, cache);
  for (std::size_t i = 0; i < scans.size(); ++i) data.cases[i].content = scans[i].content();
  Findings findings;
  if (join_copies(data.cases, findings) && !is_format_1_) folds = split_(data.cases);
  findings.raise();

  std::map<std::string, Content> by_patient;
  for (const Case& scan_case : data.cases)
    by_patient[lower_case(scan_case.patient)].merge(Content(scan_case.content));
  for (Case& scan_case : data.cases)
    scan_case.other_visits.merge(Content(by_patient[lower_case(scan_case.patient)]));
}

void Cohort::find_other_visits(const std::vector<std::string>& modalities) {
  if (every_case_.size() > data.cases.size()) add_other_visits(data.cases, every_case_, modalities);
}

std::vector<Example> Cohort::examples(const CaseIndices& indices) const {
  std::vector<Example> result;
  result.reserve(indices.size());
  for (const int i : indices) result.emplace_back(scans[i], data.cases[i].grade);
  return result;
}

CaseIndices Cohort::of_grade(const CaseIndices& indices, Grade grade) const {
  CaseIndices kept = indices;
  std::erase_if(kept, [&](int i) { return data.cases[i].grade != grade; });
  return kept;
}

std::string Cohort::few_cases_warning(Grade grade) const {
  constexpr std::size_t kFewCases = 20;
  const std::size_t count = of_grade(all_indices(data.cases), grade).size();
  return count < kFewCases
             ? fmt::format("only {} cases are {}: too few to prove anything about grade", count, name(grade))
             : "";
}

void Cohort::require_grades(const std::vector<Grade>& needed) const {
  std::vector<std::string> unknown;
  for (const int i : of_grade(all_indices(data.cases), Grade::kUnknown)) unknown.push_back(data.cases[i].id);
  if (!unknown.empty()) {
    throw InputError(
        "{}: the grade is unknown for {}. Sort the cases into HGG and LGG folders, add a name_mapping.csv, "
        "or use a table of paths with a grade column",
        data.source.string(), join_few(unknown));
  }
  for (const Grade grade : needed) {
    const std::size_t count = of_grade(all_indices(data.cases), grade).size();
    if (std::ranges::any_of(folds,
                            [&](const Fold& fold) { return of_grade(fold.split.train, grade).empty(); })) {
      throw InputError("{}: has {} {} cases, which leaves a split with none to train on",
                       data.source.string(), count, name(grade));
    }
    if (const std::string caution = few_cases_warning(grade); !caution.empty()) warn("{}", caution);
  }
}

}  // namespace gyrus
