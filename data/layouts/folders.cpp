#include <algorithm>
#include <set>

#include "base/error.h"
#include "data/images/formats.h"
#include "data/images/mask.h"
#include "data/layouts/case_names.h"
#include "data/layouts/dicom_cases.h"
#include "data/layouts/layouts.h"
#include "data/tables/spreadsheet.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr int kMaxDepth = 4;

struct NamedFile {
  Path path;
  FileRole role;
};

// What a folder and those below it hold.
struct Found {
  std::vector<Case> cases;
  std::set<Layout> layouts;
  std::size_t files = 0;
  std::vector<std::string> left_out;
};

Layout layout_of(const NamedFile& file, const std::string& id) {
  const std::string stem = lower_case(image_stem(file.path));
  if (stem == "w39_1998.09.19_segm") return Layout::kBrats2018;      // BraTS20_Training_355's mask
  if (stem.starts_with("brats-men-rt-")) return Layout::kBrats2023;  // though it ends in _t1c or _gtv
  if (lower_case(file.role.prefix) != lower_case(id) && !stem.starts_with("brats")) return Layout::kFolders;
  const std::string ending = stem.substr(file.role.prefix.size());
  for (const char* known : {"_flair", "_t1", "_t1ce", "_t2", "_seg"}) {
    if (ending == known) return Layout::kBrats2018;
  }
  for (const char* known : {"-t2f", "-t1n", "-t1c", "-t2w", "-seg"}) {
    if (ending == known) return Layout::kBrats2023;
  }
  return Layout::kFolders;
}

// What `prepare` has noted of a case, which its new folder no longer tells.
void read_about(const Path& file, Case& scan_case) {
  const Spreadsheet table = read_spreadsheet(file, {"patient", "date", "grade"});
  const SheetRow& row = table.rows()[0];
  const std::optional<Grade> grade = find_grade(table.cell(row, "grade"));
  if (!grade)
    throw InputError("{}: the grade '{}' is not HGG, LGG or empty", table.where(row),
                     table.cell(row, "grade"));
  scan_case.patient = table.cell(row, "patient");
  scan_case.date = date_in(std::string(table.cell(row, "date")));
  if (*grade != Grade::kUnknown) scan_case.grade = *grade;
}

void add_case(Found& found, const std::string& id, const Path& folder, const std::vector<NamedFile>& files) {
  Case scan_case{.id = id, .source = folder};
  for (const NamedFile& file : files) {
    add_file(scan_case, file.role.modality, {file.path});
    const bool is_own_channel = file.role.modality && !find_modality(*file.role.modality);
    if (!is_own_channel) found.layouts.insert(layout_of(file, id));
  }
  for (const Path& above : {full_path(folder).parent_path(), full_path(folder)}) {
    const std::string word = lower_case(above.filename().string());
    if (word == "hgg" || word == "lgg") scan_case.grade = *find_grade(word);
  }
  if (std::error_code ignored; std::filesystem::exists(folder / (id + "_about.csv"), ignored))
    read_about(folder / (id + "_about.csv"), scan_case);
  found.files += files.size();
  found.cases.push_back(std::move(scan_case));
}

// One case, or several whose files lie side by side and differ by their prefixes.
Found cases_in(const Path& folder, const std::vector<Path>& images,
               const std::vector<std::string>& own_channels) {
  Found found;
  std::vector<NamedFile> files;
  std::map<std::string, std::vector<NamedFile>> by_prefix;
  std::map<std::optional<std::string>, std::set<std::string>> prefixes_by_role;
  for (const Path& image : images) {
    if (const auto role = role_of(image, own_channels)) {
      files.push_back({image, *role});
      by_prefix[role->prefix].push_back(files.back());
      prefixes_by_role[role->modality].insert(role->prefix);
    } else {
      found.left_out.push_back(image.string());
    }
  }
  if (files.empty()) return found;

  const std::string folder_name = full_path(folder).filename().string();
  const auto repeated_roles =
      std::ranges::count_if(prefixes_by_role, [](const auto& role) { return role.second.size() > 1; });
  const bool holds_several = 2 * repeated_roles > std::ssize(prefixes_by_role) && !by_prefix.contains("") &&
                             !by_prefix.contains(folder_name);
  if (holds_several) {
    for (const auto& [prefix, group] : by_prefix) add_case(found, prefix, folder, group);
  } else {
    add_case(found, name_case(folder, by_prefix.size() == 1 ? by_prefix.begin()->first : ""), folder, files);
  }
  return found;
}

Found search(const Path& folder, std::vector<Path> above, const std::vector<std::string>& own_channels,
             Findings& findings) {
  FolderContents contents;
  findings.attempt([&] { contents = list_folder(folder); });
  above.push_back(folder);
  Found below;
  for (const Path& inner : contents.folders) {
    const auto loops = [&](const Path& outer) {
      std::error_code ignored;
      return std::filesystem::equivalent(inner, outer, ignored);
    };
    if (above.size() > kMaxDepth || std::ranges::any_of(above, loops)) continue;
    Found found = search(inner, above, own_channels, findings);
    if (found.cases.empty()) found.left_out = {inner.string()};
    std::ranges::move(found.cases, std::back_inserter(below.cases));
    std::ranges::move(found.left_out, std::back_inserter(below.left_out));
    below.layouts.merge(found.layouts);
    below.files += found.files;
  }

  // A stray image beside the cases' folders is no case, nor is a folder of originals inside a case.
  Found kept = cases_in(folder, contents.images, own_channels);
  if (kept.files < below.files) std::swap(kept, below);
  for (const Case& dropped : below.cases) {
    for (const auto& [modality, image] : dropped.images) kept.left_out.push_back(image.path.string());
    if (dropped.mask) kept.left_out.push_back(dropped.mask->string());
  }
  std::ranges::move(below.left_out, std::back_inserter(kept.left_out));
  return kept;
}

// The names of the user's own that most cases' images have: "ct" for case01_ct.nii.gz or ct.nii.gz.
std::vector<std::string> discover_channels(const Found& found) {
  std::map<Path, std::vector<Path>> files;  // by folder
  for (const Path file : found.left_out) {
    if (!image_stem(file).empty()) files[file.parent_path() / ""].push_back(file);
  }
  std::map<Path, int> cases_in_folder;
  for (const Case& scan_case : found.cases) ++cases_in_folder[scan_case.source];
  ByChannel<std::vector<Path>> examples;
  for (const Case& scan_case : found.cases) {
    const std::string prefix = scan_case.mask ? role_of(*scan_case.mask).value().prefix : "";
    for (const Path& file : files[scan_case.source / ""]) {
      std::string name = image_stem(file);
      const auto is_named_after = [&](const std::string& start) {
        return !start.empty() && name.starts_with(start) && keyword(name.substr(start.size(), 1)).empty();
      };
      if (is_named_after(prefix) || is_named_after(scan_case.id)) {
        name.erase(0, (is_named_after(prefix) ? prefix : scan_case.id).size() + 1);
      } else if (cases_in_folder[scan_case.source] > 1) {
        continue;  // it is another case's
      }
      if (!suggests_labels(name)) examples[name.empty() ? kPlainImage : name].push_back(file);
    }
  }
  std::vector<std::string> channels;
  for (const auto& [name, images] : examples) {
    // A second outline, such as liver.nii.gz, would give the network the answer.
    const auto is_mask = [&, &first = images[0]] {
      return survey_mask_values({first}, [](const auto&) { return false; }).any();
    };
    if (2 * images.size() > found.cases.size() && !is_mask()) channels.push_back(name);
  }
  return channels;
}

// The brain mask that `prepare` writes is no cause for a warning.
void pass_over_brain_masks(Found& found) {
  if (found.left_out.empty()) return;
  std::set<Path> brain_masks;
  for (const Case& scan_case : found.cases)
    brain_masks.insert(full_path(scan_case.source) / (scan_case.id + "_brain"));
  std::erase_if(found.left_out, [&](const Path& file) {
    return brain_masks.contains(full_path(file).parent_path() / image_stem(file));
  });
}

// From the files' names, which outlast the renaming of a folder.
std::string challenge_of(const Case& scan_case) {
  const Path file = scan_case.images.empty() ? *scan_case.mask : scan_case.images.begin()->second.path;
  const std::string name = lower_case(file.filename().string());
  for (const auto& [start, challenge] :
       {std::pair("brats-men-rt-", "meningioma-rt"), std::pair("brats-men-", "meningioma"),
        std::pair("brats-met-", "metastases"), std::pair("brats-ped-", "paediatric")}) {
    if (name.starts_with(start)) return challenge;
  }
  return "glioma";
}

// Challenges differ in what their values mean, so a mixture has no scheme of its own.
void set_challenge(Dataset& data) {
  std::set<std::string> challenges;
  for (const Case& scan_case : data.cases) challenges.insert(challenge_of(scan_case));
  data.challenge = challenges.size() == 1 ? *challenges.begin() : "glioma";
  if (challenges.size() > 1 && (challenges.contains("paediatric") || challenges.contains("meningioma-rt"))) {
    data.scheme_problem = "it mixes BraTS challenges whose labels differ: " +
                          join({challenges.begin(), challenges.end()}, ", ");
  } else {
    data.scheme =
        data.challenge == "meningioma-rt" ? find_edition(data.challenge).scheme() : brats2023_scheme();
  }
}

// BraTS 2019 and 2020 list each subject's grade beside its name in every year.
void read_name_mapping(const Path& path, std::vector<Case>& cases, Findings& findings) {
  const Spreadsheet table = read_spreadsheet(path, {"grade"});
  const CaseFinder find_case(cases);
  for (const SheetRow& row : table.rows()) {
    for (const std::string& cell : row.cells) {
      const auto index = find_case(cell);
      if (!index) continue;
      Case& scan_case = cases[*index];
      const auto grade = find_grade(table.cell(row, "grade"));
      if (grade == Grade::kUnknown) continue;
      if (grade && (scan_case.grade == Grade::kUnknown || scan_case.grade == *grade)) {
        scan_case.grade = *grade;
      } else {
        findings.problems.push_back(
            fmt::format("{}: gives {} the grade '{}', but it must be {}", table.where(row), cell,
                        table.cell(row, "grade"),
                        grade ? fmt::format("{}, as its folder or another row says", name(scan_case.grade))
                              : "HGG or LGG"));
      }
    }
  }
}

}  // namespace

Dataset read_case_folders(const Path& root, const ChannelHints& hints, Findings& findings) {
  Found found = search(root, {}, hints.names, findings);
  if (auto own = hints.is_complete ? std::vector<std::string>() : discover_channels(found); !own.empty()) {
    own.insert(own.end(), hints.names.begin(), hints.names.end());
    Findings repeated;
    found = search(root, {}, own, repeated);
  }
  if (add_dicom_cases(root, hints, found.cases, found.left_out, findings))
    found.layouts.insert(Layout::kFolders);
  pass_over_brain_masks(found);
  if (found.cases.empty()) {
    findings.raise();
    throw InputError(
        "{}: holds no case. A case is a folder of DICOM series, or of NIfTI, NRRD or MetaImage files whose "
        "names end in {} or seg; list other names in a CSV of paths",
        root.string(), !hints.names.empty() ? join(hints.names, ", ") : "flair, t1, t1ce, t2");
  }
  if (!found.left_out.empty()) {
    findings.warnings.push_back("left out, as no case's modality or mask: " + join_few(found.left_out));
  }

  tell_namesakes_apart(found.cases);
  Dataset data{.cases = std::move(found.cases)};
  const bool has_sequences = std::ranges::all_of(data.cases, [](const Case& it) {
    return it.images.empty() || find_modality(it.images.begin()->first);
  });
  if (found.layouts.size() == 1 && has_sequences) data.layout = *found.layouts.begin();
  if (data.layout == Layout::kBrats2018) data.scheme = brats2018_scheme();
  if (data.layout == Layout::kBrats2023) set_challenge(data);

  std::set<Path> folders{full_path(root)};
  for (const Case& scan_case : data.cases) folders.insert(full_path(scan_case.source).parent_path());
  for (const Path& folder : folders) {
    const Path mapping = folder / "name_mapping.csv";
    if (std::error_code ignored; !std::filesystem::exists(mapping, ignored)) continue;
    findings.attempt([&] { read_name_mapping(mapping, data.cases, findings); });
  }
  return data;
}

}  // namespace gyrus
