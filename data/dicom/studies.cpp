#include "data/dicom/studies.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "data/dicom/sequence_names.h"
#include "data/images/formats.h"
#include "data/parallel.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxDepth = 10;

struct Listing {
  std::vector<Path> files, folders;
};

// Sorted, without files whose names rule DICOM out, and without links back to a folder `above`.
Listing list(const Path& folder, const std::vector<Path>& above) {
  Listing listing;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const Path& path = entry.path();
    const std::string name = lower_case(path.filename().string());
    if (name.starts_with('.') || name == "__macosx" || name == "dicomdir") continue;
    if (entry.is_directory(ignored)) {
      const auto is_same = [&](const Path& outer) { return fs::equivalent(path, outer, ignored); };
      if (above.size() < kMaxDepth && !(entry.is_symlink(ignored) && std::ranges::any_of(above, is_same)))
        listing.folders.push_back(path);
    } else if (image_stem(path).empty() && !name.ends_with(".raw")) {
      listing.files.push_back(path);
    }
  }
  std::ranges::sort(listing.files);
  std::ranges::sort(listing.folders);
  return listing;
}

std::vector<ImageSeries> read_series(const std::vector<Path>& paths) {
  std::vector<std::optional<DicomFile>> read(paths.size());
  if (!paths.empty()) parallel_for(paths.size(), [&](int i) { read[i] = read_dicom_file(paths[i]); });
  std::vector<DicomFile> files;
  for (std::optional<DicomFile>& file : read) {
    if (file) files.push_back(std::move(*file));
  }
  return sort_into_series(files);
}

bool overlap(const Study& a, const Study& b) {
  return std::ranges::any_of(a.series, [&](const ImageSeries& one) {
    return std::ranges::any_of(b.series, [&](const ImageSeries& other) { return share_a_slice(one, other); });
  });
}

// Parts whose tags say that they are one study, but that are each a whole one: copies in the folders of two
// cases, or studies that lost their identifiers.
bool are_whole_studies(const std::vector<Study>& parts) {
  bool all_overlap = true;
  for (const Study& a : parts) {
    bool overlaps = false;
    for (const Study& b : parts) {
      if (&a == &b || a.folder == b.folder) continue;
      const bool shares = overlap(a, b);
      if (a.series.size() > 1 && b.series.size() > 1 && (shares || a.tags().study_uid.empty())) return true;
      overlaps |= shares;
    }
    all_overlap &= overlaps;
  }
  return all_overlap;
}

void absorb(Study& study, Study part, const Path& folder) {
  study.folder = folder;
  for (ImageSeries& series : part.series) add_series(study.series, std::move(series));
}

// Some anonymisers give each series a study of its own. They are one visit if they are one patient's on one
// day, lie in folders named as series, and are of different sequences.
bool completes(const Study& study, const Study& part, const Path& folder) {
  const auto is_series_folder = [&](const Study& it) {
    return it.folder.parent_path() == folder && is_series_name(it.folder.filename().string());
  };
  if (study.tags().patient != part.tags().patient || study.tags().date != part.tags().date ||
      !is_series_folder(part) || (study.folder != folder && !is_series_folder(study)))
    return false;
  const std::string modality = name_sequence(part.series[0]).modality;
  return std::ranges::none_of(study.series,
                              [&](const ImageSeries& it) { return name_sequence(it).modality == modality; });
}

std::vector<Study> join_parts(std::vector<Study> parts, const Path& folder) {
  std::map<std::tuple<std::size_t, std::string, std::string>, std::vector<Study>> by_study;
  for (Study& part : parts) {
    const DicomTags& tags = part.tags();
    std::vector<Study>& same =
        by_study[{tags.patient, tags.study_uid, tags.study_uid.empty() ? tags.date : ""}];
    same.push_back(std::move(part));
  }
  std::vector<Study> studies;
  for (auto& [key, same] : by_study) {
    if (!are_whole_studies(same)) {
      for (std::size_t i = 1; i < same.size(); ++i) absorb(same[0], std::move(same[i]), folder);
      same.resize(1);
    }
    std::ranges::move(same, std::back_inserter(studies));
  }
  // Those in the folder itself come first.
  std::ranges::stable_sort(studies, {}, &Study::folder);
  std::vector<Study> visits;
  for (Study& study : studies) {
    const auto visit =
        std::ranges::find_if(visits, [&](const Study& it) { return completes(it, study, folder); });
    if (visit == visits.end()) {
      visits.push_back(std::move(study));
    } else {
      absorb(*visit, std::move(study), folder);
    }
  }
  return visits;
}

std::vector<Study> search(const Path& folder, std::vector<Path> above,
                          const std::function<bool(const Path&)>& skips) {
  if (skips && skips(folder)) return {};
  above.push_back(folder);
  const Listing listing = list(folder, above);
  std::vector<Study> parts;
  for (ImageSeries& series : read_series(listing.files)) {
    parts.push_back({folder});
    parts.back().series.push_back(std::move(series));
  }
  for (const Path& inner : listing.folders)
    std::ranges::move(search(inner, above, skips), std::back_inserter(parts));
  return join_parts(std::move(parts), folder);
}

bool has_dicom_below(const Path& folder, std::vector<Path> above) {
  above.push_back(folder);
  const Listing listing = list(folder, above);
  return std::ranges::any_of(listing.files,
                             [](const Path& file) { return read_dicom_file(file).has_value(); }) ||
         std::ranges::any_of(listing.folders,
                             [&](const Path& inner) { return has_dicom_below(inner, above); });
}

}  // namespace

std::vector<Study> find_studies(const Path& root, const std::function<bool(const Path&)>& skips) {
  return search((fs::absolute(root) / "").lexically_normal().parent_path(), {}, skips);
}

bool holds_dicom(const Path& root) { return has_dicom_below(root, {}); }

}  // namespace gyrus
