#include <algorithm>

#include "base/error.h"
#include "data/images/mask.h"
#include "data/layouts/case_names.h"
#include "data/layouts/dataset.h"
#include "data/layouts/layouts.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

using Values = std::bitset<256>;

Values values_of(std::initializer_list<int> list) {
  Values values;
  for (const int value : list) values.set(value);
  return values;
}

// The values in the masks, until all of `enough` are seen.
Values survey(const std::vector<Case>& cases, const Values& enough,
              std::size_t most_labels = kUsualMostLabels) {
  std::vector<Path> files;
  for (const Case& scan_case : cases) {
    if (scan_case.mask) files.push_back(*scan_case.mask);
  }
  return survey_mask_values(
      files, [&](const Values& seen) { return (seen & enough) == enough; }, most_labels);
}

// `has_four`: whether a mask holds 4, which none did in 2023.
const Edition& edition_by_values(const Dataset& data, bool has_four) {
  if (data.challenge == "paediatric") {
    // Many children have no oedema, so a few masks may lack 4. The folders of the download say the year.
    const std::string path = keyword(full_path(data.source).string());
    const bool says_2024 = std::ranges::any_of(std::array{"brats2024", "ped2024", "peds2024"},
                                               [&](const char* mark) { return path.contains(mark); });
    return find_edition(has_four || says_2024 ? "paediatric-2024" : "paediatric-2023");
  }
  if (data.challenge != "glioma") return find_edition(data.challenge);
  // The time points of 2024, which are after treatment, count from 100.
  const bool after_treatment = std::ranges::all_of(data.cases, [](const Case& it) {
    return has_brats_time_point(it.id) && it.id[it.id.size() - 3] == '1';
  });
  return find_edition(has_four || after_treatment ? "glioma-2024" : "glioma-2023");
}

LabelScheme brats_scheme(const Dataset& data, Findings& findings) {
  if (data.challenge == "meningioma-rt") return *data.scheme;
  const std::string source = data.source.string();
  const bool since_2023 = data.layout == Layout::kBrats2023;
  const Values seen = survey(data.cases, since_2023 ? values_of({3, 4}) : values_of({2}));
  if (seen == values_of({1})) {
    findings.warnings.push_back(source + ": its masks hold only 1, and are read as plain outlines: whole=1");
    return parse_labels("whole=1");
  }
  if (!since_2023) return *data.scheme;
  if (data.challenge == "paediatric") return edition_by_values(data, seen[4]).scheme();
  if (!seen[4]) return *data.scheme;
  if (seen[3]) return brats2024_scheme();
  throw InputError(
      "{}: has BraTS 2023's file names, but its masks hold 4 and never 3. If 4 is enhancing tumour, add "
      "--labels {}; if it is a resection cavity, add --labels {}",
      source, brats2018_scheme().text(), brats2024_scheme().text());
}

// For images that are not a brain's MRI, whose labels nothing names.
LabelScheme numbered_scheme(const Dataset& data, Findings& findings) {
  const Values seen = survey(data.cases, Values().set(), LabelScheme::kMostClasses);
  std::vector<NamedValues> labels;
  for (int value = 1; value < 256; ++value) {
    if (seen[value]) labels.push_back({fmt::format("label{}", value), {value}});
  }
  if (labels.empty()) labels.push_back({"label1", {1}});
  LabelScheme scheme = named_scheme(labels);
  findings.warnings.push_back(fmt::format("{}: its masks are read as {}; --labels names or joins them",
                                          data.source.string(), scheme.text()));
  return scheme;
}

}  // namespace

const Edition& edition_of(const Dataset& data) {
  if (data.layout == Layout::kBrats2018) return find_edition("glioma-2018");
  if (data.challenge.empty()) return find_edition("glioma-2023");
  const bool has_years = data.challenge == "glioma" || data.challenge == "paediatric";
  const Values seen = has_years ? survey(data.cases, values_of({3, 4})) : Values();
  // A glioma's 4 without any 3 is enhancing tumour in the older values.
  return edition_by_values(data, seen[4] && (seen[3] || data.challenge == "paediatric"));
}

LabelScheme mask_scheme(const Dataset& data, Findings& findings) {
  const std::string source = data.source.string();
  if (!data.scheme_problem.empty()) {
    throw InputError("{}: {}. Add --labels, such as --labels {} or liver=1,spleen=2", source,
                     data.scheme_problem, brats2023_scheme().text());
  }
  if (data.scheme) return data.layout == Layout::kDecathlon ? *data.scheme : brats_scheme(data, findings);

  if (!data.channels.empty() && !has_modality(data.channels)) return numbered_scheme(data, findings);

  // Only two sets of values have a single meaning in the field. 1, 2 and 3 have several.
  const Values seen = survey(data.cases, values_of({3}));
  if (seen.none() || seen == values_of({1}) || seen == values_of({1, 2, 4})) {
    LabelScheme scheme = seen[4] ? brats2018_scheme() : parse_labels("whole=1");
    if (seen.any())
      findings.warnings.push_back(fmt::format(
          "{}: its masks are read as a brain tumour's, {}; --labels says otherwise, such as prostate=1",
          source, scheme.text()));
    return scheme;
  }
  throw InputError(
      "{}: nothing says what the values in its masks ({}) mean. Add --labels, such as --labels {}, or "
      "--labels whole=1-255 if every value is tumour. Labels may have any other names too",
      source, list_values(seen), brats2023_scheme().text());
}

LabelScheme mask_scheme(const Dataset& data) {
  Findings findings;
  LabelScheme scheme = mask_scheme(data, findings);
  findings.raise();
  return scheme;
}

}  // namespace gyrus
