#include "data/layouts/dicom_cases.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "data/dicom/sequence_names.h"
#include "data/dicom/series_choice.h"
#include "data/images/formats.h"
#include "data/layouts/case_names.h"
#include "data/layouts/layouts.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

struct Visit {
  Case scan_case;  // whose source is the study's folder
  std::size_t patient = 0;
  bool is_one_series = false;
  std::string problem;  // why it has no image
};

// Whether `inner` is `outer` or lies below it. Both must be full paths.
bool lies_in(const Path& inner, const Path& outer) {
  return (inner.native() + "/").starts_with((outer / "").native());
}

// Past the folders of a single series, as in p01/FLAIR/DICOM.
Path above_series(const Path& folder) {
  Path named = folder;
  while (named.has_relative_path() && is_generic_name(named.filename().string())) named = named.parent_path();
  return is_series_name(named.filename().string()) ? named.parent_path() : folder;
}

void refuse(Case& scan_case, const std::string& problem, const ChannelHints& hints) {
  scan_case.images.clear();
  scan_case.choices.clear();
  for (const std::string& channel : hints.names.empty() ? std::vector<std::string>{"flair"} : hints.names)
    scan_case.images[channel] = refused_image(scan_case.source, problem);
}

bool is_lone_sequence(const Case& scan_case) {
  return scan_case.images.size() == 1 && find_modality(scan_case.images.begin()->first);
}

// One sequence is often converted to draw an outline on. It gives way to a study that has more.
void weigh_lone_sequences(std::vector<Case>& cases, std::vector<Visit>& visits, Findings& findings) {
  for (Case& scan_case : cases) {
    if (!is_lone_sequence(scan_case)) continue;
    const auto is_its_study = [&](const Visit& it) {
      return it.scan_case.id == scan_case.id || it.scan_case.source == full_path(scan_case.source);
    };
    std::erase_if(visits, [&](const Visit& it) {
      return is_its_study(it) && (!it.problem.empty() || it.scan_case.images.size() < 2);
    });
    if (std::ranges::none_of(visits, is_its_study)) continue;
    findings.warnings.push_back(fmt::format("left out {}, as the DICOM study of case {} has more sequences",
                                            scan_case.images.begin()->second.path.string(), scan_case.id));
    scan_case.images.clear();
  }
  std::erase_if(cases, [](const Case& it) { return it.images.empty() && !it.mask; });
}

std::vector<Visit> find_visits(const Path& root, const ChannelHints& hints, const std::vector<Case>& cases) {
  // Scans that were converted already are taken as they are, and their originals are not opened.
  std::set<Path> folders;
  std::set<std::string> names;
  for (const Case& scan_case : cases) {
    if (scan_case.images.empty() || is_lone_sequence(scan_case)) continue;
    folders.insert(full_path(scan_case.source));
    names.insert(scan_case.id);
  }
  const auto is_converted = [&](const Path& folder) {
    return folders.contains(folder) ||
           (!names.empty() && folder != full_path(root) && names.contains(name_case(folder, "")));
  };

  std::vector<Visit> visits;
  std::set<Path> study_folders;
  for (const Study& study : find_studies(root, is_converted)) {
    const auto is_first = [&](const ImageSeries& it) {
      return it.tags.series_uid == study.tags().series_uid;
    };
    Visit visit{{.source = study.folder}, study.tags().patient, std::ranges::all_of(study.series, is_first)};
    if (!choose_series(study, hints, visit.scan_case)) visit.problem = why_nothing_is_chosen(study);
    if (visit.is_one_series) visit.scan_case.source = above_series(study.folder);
    if (!visit.is_one_series && visit.problem.empty()) study_folders.insert(study.folder);
    visits.push_back(std::move(visit));
  }
  // A lone series among the series of a study lies in that study's folder.
  for (Visit& visit : visits) {
    Path& folder = visit.scan_case.source;
    if (visit.is_one_series && !study_folders.contains(folder) &&
        study_folders.contains(folder.parent_path()))
      folder = folder.parent_path();
  }
  return visits;
}

// What is of no use beside a study that is, such as a CT or a report, is only mentioned.
void drop_useless(std::vector<Visit>& visits, bool has_other_cases, Findings& findings) {
  std::vector<Path> useful;
  for (const Visit& visit : visits) {
    if (visit.problem.empty()) useful.push_back(visit.scan_case.source);
  }
  std::erase_if(visits, [&](const Visit& visit) {
    const Path& folder = visit.scan_case.source;
    const auto is_near = [&](const Path& other) { return lies_in(folder, other) || lies_in(other, folder); };
    if (visit.problem.empty() || (!has_other_cases && std::ranges::none_of(useful, is_near))) return false;
    findings.warnings.push_back("left out " + visit.problem);
    return true;
  });
}

// The visits of one folder: one case, or one for each day. Two patients there have no names to go by.
void name_visits(std::vector<Visit>& visits, bool is_among_other_patients, const ChannelHints& hints) {
  const Path folder = visits[0].scan_case.source;
  const std::string name = is_among_other_patients ? name_case(folder, "") : name_dicom_case(folder);
  std::set<std::size_t> patients;
  std::map<std::string, int> studies_on, seen_on;
  for (const Visit& visit : visits) {
    patients.insert(visit.patient);
    ++studies_on[visit.scan_case.date];
  }
  if (patients.size() > 1 && visits[0].problem.empty()) {
    visits[0].problem = fmt::format("{}: holds scans of {} patients. Give each patient a folder of their own",
                                    folder.string(), patients.size());
    visits[0].scan_case.date.clear();
  }
  if (!visits[0].problem.empty()) visits.resize(1);
  for (Visit& visit : visits) {
    Case& scan_case = visit.scan_case;
    scan_case.id = name;
    if (!is_among_other_patients && is_study_name(folder.filename().string()))
      scan_case.patient = patient_of(name_dicom_case(folder.parent_path()));
    if (!visit.problem.empty()) refuse(scan_case, visit.problem, hints);
    if (visits.size() == 1) continue;
    if (scan_case.patient.empty()) scan_case.patient = patient_of(name);
    if (!scan_case.date.empty()) scan_case.id += "_" + scan_case.date;
    if (studies_on[scan_case.date] > 1 || scan_case.date.empty())
      scan_case.id += fmt::format("_study{}", ++seen_on[scan_case.date]);
    scan_case.choices.push_back(
        fmt::format("its folder holds {} studies, and each is a case", visits.size()));
  }
}

// The tags show which folders are one patient's, unless all were given one name to hide the real ones.
void join_visits(std::vector<Visit>& visits, const Path& root) {
  std::map<std::size_t, std::vector<Case*>> by_patient;
  for (Visit& visit : visits) by_patient[visit.patient].push_back(&visit.scan_case);
  if (by_patient.size() < 2) return;
  for (const auto& [patient, cases] : by_patient) {
    const Path above = cases[0]->source.parent_path();
    const auto is_misplaced = [&](const Visit& it) {
      return (it.patient == patient) != (it.scan_case.source.parent_path() == above);
    };
    // A site may have hidden all its patients under one name. Their folders then have numbers.
    const auto is_numbered = [](const Case* it) {
      return it->id.find_first_of("0123456789") != std::string::npos;
    };
    if (cases.size() < 2 || above == root || std::ranges::any_of(visits, is_misplaced) ||
        std::ranges::any_of(cases, is_numbered))
      continue;
    for (Case* scan_case : cases) {
      scan_case->patient = name_dicom_case(above);
      if (!scan_case->id.starts_with(scan_case->patient))
        scan_case->id = scan_case->patient + "_" + scan_case->id;
    }
  }
}

// Gives the mask of a case without images to the study that has its name or else its folder. False if none
// has.
bool give_mask(const Case& outline, std::vector<Visit>& visits) {
  const Path folder = full_path(outline.source);
  const std::string prefix = role_of(*outline.mask).value_or(FileRole()).prefix;
  const auto is_below = [&](const Visit& it) { return lies_in(it.scan_case.source, folder); };
  const bool has_one_below =
      std::ranges::count_if(visits, is_below) == 1 && (prefix.empty() || prefix == folder.filename());
  const std::function<bool(const Case&)> tests[] = {
      [&](const Case& it) { return it.id == prefix; },
      [&](const Case& it) { return lies_in(folder, it.source); },
      [&](const Case& it) { return it.id == outline.id; },
      [&](const Case& it) { return has_one_below && lies_in(it.source, folder); }};
  for (const auto& is_its_case : tests) {
    std::vector<Case*> owners;
    for (Visit& visit : visits) {
      if (is_its_case(visit.scan_case)) owners.push_back(&visit.scan_case);
    }
    for (Case* owner : owners) {
      add_file(*owner, std::nullopt, {*outline.mask});
      std::ranges::copy(outline.mask_problems, std::back_inserter(owner->mask_problems));
      if (owners.size() == 1) continue;
      owner->mask_problems.push_back(
          fmt::format("{}: may outline any of {} studies. Name it after one, as {}_seg",
                      outline.mask->string(), owners.size(), owner->id));
    }
    if (!owners.empty()) return true;
  }
  return false;
}

}  // namespace

std::string name_dicom_case(const Path& folder) {
  Path own = full_path(folder);
  const std::string name = name_case(own, "");
  while (own.has_relative_path() && own.filename() != name) own = own.parent_path();
  return is_study_name(name) && own.has_relative_path() ? name_dicom_case(own.parent_path()) + "_" + name
                                                        : name;
}

bool add_dicom_cases(const Path& root, const ChannelHints& hints, std::vector<Case>& cases,
                     std::vector<std::string>& left_out, Findings& findings) {
  std::vector<Visit> visits = find_visits(root, hints, cases);
  std::vector<Path> folders;
  folders.reserve(visits.size());
  for (const Visit& visit : visits) folders.push_back(visit.scan_case.source);
  drop_useless(visits, std::ranges::any_of(cases, [](const Case& it) { return !it.images.empty(); }),
               findings);

  std::map<Path, std::vector<Visit>> by_folder;
  std::map<Path, std::set<std::size_t>> patients_below;
  for (const Visit& visit : visits)
    patients_below[visit.scan_case.source.parent_path()].insert(visit.patient);
  for (Visit& visit : visits) by_folder[visit.scan_case.source].push_back(std::move(visit));
  visits.clear();
  for (auto& [folder, in_folder] : by_folder) {
    name_visits(in_folder, patients_below[folder.parent_path()].size() > 1, hints);
    std::ranges::move(in_folder, std::back_inserter(visits));
  }
  weigh_lone_sequences(cases, visits, findings);
  if (visits.empty()) return false;
  join_visits(visits, full_path(root));

  std::erase_if(cases, [&](const Case& it) { return it.images.empty() && it.mask && give_mask(it, visits); });
  std::erase_if(left_out, [&](const Path& file) {
    const std::optional<FileRole> role = image_stem(file).empty() ? std::nullopt : role_of(file);
    return role && !role->modality && give_mask({.mask = file, .source = file.parent_path()}, visits);
  });
  std::erase_if(left_out, [&](const Path& path) {
    const auto is_near = [own = full_path(path)](const Path& it) {
      return lies_in(own, it) || lies_in(it, own);
    };
    return image_stem(path).empty() && std::ranges::any_of(folders, is_near);
  });
  for (Visit& visit : visits) {
    for (const Path& above : {visit.scan_case.source.parent_path(), visit.scan_case.source}) {
      const std::string word = lower_case(above.filename().string());
      if (word == "hgg" || word == "lgg") visit.scan_case.grade = *find_grade(word);
    }
    cases.push_back(std::move(visit.scan_case));
  }
  return true;
}

void open_series_folders(Case& scan_case, const ChannelHints& hints) {
  std::optional<std::size_t> patient;
  for (const auto& [channel, image] : ByChannel<ImageFile>(scan_case.images)) {
    if (std::error_code ignored; !std::filesystem::is_directory(image.path, ignored)) continue;
    const std::vector<Study> studies = find_studies(image.path);
    std::string problem;
    if (studies.empty()) {
      problem = "is a folder without DICOM files. Name an image's file, or the folder of a series";
    } else if (studies.size() > 1) {
      problem = fmt::format("holds {} studies. Name the folder of one series", studies.size());
    } else if (patient.value_or(studies[0].tags().patient) != studies[0].tags().patient) {
      problem = fmt::format("is of another patient than the other series of case {}", scan_case.id);
    } else {
      patient = studies[0].tags().patient;
      choose_given_series(studies[0], channel, hints, scan_case);
      continue;
    }
    scan_case.images[channel] = refused_image(image.path, image.path.string() + ": " + problem);
  }
}

}  // namespace gyrus
