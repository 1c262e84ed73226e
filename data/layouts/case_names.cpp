#include "data/layouts/case_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <regex>

#include "data/layouts/layouts.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr int kMostFoldersUp = 4;

// Words for what a folder holds, and not for whose it is.
constexpr std::string_view kGenericWords =
    " nifti niftis nii gz anat anatomy image images img mr mri scan scans data raw input inputs output out "
    "export exported converted dcm2niix dicom preprocessed preproc processed prepared registered coreg "
    "coregistered reg aligned resampled stripped skull skullstripped bet brain head structural series files "
    "final dicoms dcm dicomdir resources ";

// A date, or a word that can only mean a visit.
constexpr const char* kVisit =
    R"((?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?(?:0[1-9]|[12]\d|3[01])|\d\d[-_.]\d\d[-_.](?:19|20)\d\d|)"
    R"(ses-[a-z0-9]+|(?:ses|session|visit|time[-_ ]?point|tp|follow[-_ ]?up|fu|week|month|day|year)[-_ ]?\d+[a-z]?|)"
    R"(baseline|follow[-_ ]?up|(?:pre|post)[-_ ]?(?:op|operative|treatment|rt))";
// These mean a visit only after a patient's number: "p01_scan2", but not "brain_scan2".
constexpr const char* kLikelyVisit =
    R"((?:v|t|m|wk|scan|study|exam|mr|mri|time)[-_ ]?\d{1,2}|pre|post|bl|fu)";

std::regex pattern(const std::string& text) { return std::regex(text, std::regex::icase); }

bool is_visit(const std::string& name) {
  static const std::regex visit = pattern(kVisit);
  return std::regex_match(name, visit);
}

bool has_digit(const std::string& name) { return name.find_first_of("0123456789") != std::string::npos; }

std::string folder_name(const Path& folder) { return std::string(trim(folder.filename().string())); }

}  // namespace

bool is_generic_name(const std::string& name) {
  return std::ranges::all_of(split(lower_case(name), "_-. "), [](const std::string& word) {
    return kGenericWords.contains(" " + word + " ");
  });
}

bool is_study_name(const std::string& name) {
  static const std::regex study =
      pattern(R"((?:st|stu|std|study|exam)[-_ ]?\d+|1\.[23]\.[\d.]+|\d\d-\d\d-(?:19|20)\d\d-.+|)"
              R"((?:19|20)\d\d-?[01]\d-?[0-3]\d[-_ ]+(?:mri?|brain|head|study)(?:[-_ ].*)?)");
  return std::regex_match(name, study);
}

std::string date_in(const std::string& name) {
  const auto checked = [](int year, int month, int day) {
    return (std::chrono::year(year) / month / day).ok() ? fmt::format("{}-{:02}-{:02}", year, month, day)
                                                        : "";
  };
  // Eight digits straight after a letter are more likely a patient's number.
  static const std::regex year_first(R"((?:^|[^A-Za-z\d])((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d))");
  static const std::regex year_last(R"((?:^|\D)(\d\d)([-_.])(\d\d)\2((?:19|20)\d\d)(?!\d))");
  if (!name.contains("19") && !name.contains("20")) return "";
  std::smatch match;
  if (std::regex_search(name, match, year_first))
    return checked(std::stoi(match[1]), std::stoi(match[3]), std::stoi(match[4]));
  if (!std::regex_search(name, match, year_last)) return "";
  const int first = std::stoi(match[1]), second = std::stoi(match[3]);
  if (first != second && std::max(first, second) <= 12) return "";
  return checked(std::stoi(match[4]), std::min(first, second), std::max(first, second));
}

std::string name_case(const Path& folder, const std::string& prefix) {
  Path above = full_path(folder);
  std::string own = folder_name(above);
  if (!is_generic_name(own) && !is_visit(own)) return own;

  std::string visit;
  for (int up = 0; up <= kMostFoldersUp && above.has_relative_path(); ++up, above = above.parent_path()) {
    const std::string name = folder_name(above);
    if (is_visit(name) && visit.empty()) visit = "_" + name;
    if (is_visit(name) || is_generic_name(name)) continue;
    // A prefix without a number, such as "axial", is more likely a series than a patient.
    if (!has_digit(prefix) || is_visit(prefix)) return name + visit;
    break;
  }
  if (is_generic_name(prefix) || is_visit(prefix)) return own;
  return patient_of(prefix) == prefix ? prefix + visit : prefix;
}

void tell_namesakes_apart(std::vector<Case>& cases) {
  std::map<std::string, int> counts;
  for (const Case& scan_case : cases) ++counts[lower_case(scan_case.id)];
  for (Case& scan_case : cases) {
    if (counts[lower_case(scan_case.id)] == 1) continue;
    const Path folder = full_path(scan_case.source);
    const Path above = folder_name(folder) == scan_case.id ? folder.parent_path() : folder;
    if (is_visit(folder_name(above))) {
      scan_case.id += "_" + folder_name(above);
    } else if (!has_digit(scan_case.id) && !find_grade(folder_name(above))) {
      // With a number, as in A/001 and B/001, nothing says which of the two is the patient.
      const std::string owner = name_case(above, "");
      scan_case.patient = patient_of(owner);
      scan_case.id = owner + "_" + scan_case.id;
    }
  }
}

bool has_brats_time_point(const std::string& id) {
  static const std::regex ending(R"(.+-\d{5}-\d{3})");
  return std::regex_match(id, ending);
}

std::string patient_of(const std::string& id) {
  if (has_brats_time_point(id)) return id.substr(0, id.size() - 4);
  static const std::array patterns{pattern(R"((sub-[a-z0-9]+)_(?:ses|run|acq)-.*)"),
                                   pattern(R"((brats-men-rt-\d+)-\d+)"), pattern(R"((upenn-gbm-\d+)_\d\d)"),
                                   pattern(fmt::format("(.+?)[-_. ]+(?:{})(?:[-_. ].*)?", kVisit)),
                                   pattern(fmt::format(R"((.*\d)[-_. ]+(?:{}))", kLikelyVisit))};
  for (const std::regex& with_visit : patterns) {
    std::smatch match;
    if (!std::regex_match(id, match, with_visit)) continue;
    // In "baseline_2024-01-10" and "trial_visit1_p07" what comes first is not the patient.
    std::string patient = match[1];
    const bool ends_with_visit = is_visit(id.substr(patient.size() + 1));
    if (!is_generic_name(patient) && !is_visit(patient) &&
        (has_digit(patient) || ends_with_visit || id.starts_with("sub-")))
      return patient;
  }
  return id;
}

bool join_copies(std::vector<Case>& cases, Findings& findings) {
  std::map<std::uint64_t, const Case*> owners;
  std::vector<std::string> joined;
  for (const Case& scan_case : cases) {
    for (const std::uint64_t hash : scan_case.content) {
      const Case& first = *owners.emplace(hash, &scan_case).first->second;
      const std::string patient = lower_case(scan_case.patient);
      if (lower_case(first.patient) == patient) continue;
      joined.push_back(fmt::format("{} and {}", first.id, scan_case.id));
      for (Case& other : cases) {
        if (lower_case(other.patient) == patient) other.patient = first.patient;
      }
    }
  }
  if (!joined.empty())
    findings.warnings.push_back("copies of the same images count as one patient: " + join_few(joined));
  return !joined.empty();
}

std::string describe_patients(const std::vector<Case>& cases) {
  std::map<std::string, std::vector<std::string>> visits;
  for (const Case& scan_case : cases) visits[lower_case(scan_case.patient)].push_back(scan_case.id);
  const auto returning =
      std::ranges::find_if(cases, [&](const Case& it) { return visits[lower_case(it.patient)].size() > 1; });
  if (returning == cases.end())
    return fmt::format("{}, one for each case: no two share a patient by name or by a table", cases.size());
  return fmt::format("{} for {} cases; for example, {} is {}", visits.size(), cases.size(),
                     returning->patient, join_few(visits[lower_case(returning->patient)]));
}

}  // namespace gyrus
