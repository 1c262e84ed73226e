#include "eval/prediction/output/prediction_folder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "data/layouts/case_names.h"
#include "data/registration/warp.h"
#include "data/tables/text.h"
#include "eval/prediction/output/mask_stamp.h"
#include "eval/reports/palette.h"
#include "eval/reports/patient/page.h"
#include "eval/reports/report.h"
#include "eval/scoring/metrics.h"

namespace gyrus {
namespace {

constexpr const char* kVolumesName = "volumes.csv";
constexpr const char* kSlicerColours = "colours-slicer.ctbl";
constexpr const char* kItkSnapColours = "colours-itksnap.txt";
constexpr const char* kOtherIndexName = "patients.html";

std::string preview_name(const std::string& id) { return "previews/" + id + ".png"; }

// The name of a label or a channel must not lead into another folder.
std::string as_file_name(const std::string& text) {
  std::string name;
  for (const unsigned char letter : text) {
    const bool is_plain = letter != '/' && letter != '\\' && letter != '%' && std::iscntrl(letter) == 0;
    name += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", letter);
  }
  return name;
}

std::string map_name(const std::string& id, MapKind kind, const std::string& region) {
  return fmt::format("{}/{}_{}.nii.gz", kind == MapKind::kProbability ? "probabilities" : "uncertainty", id,
                     as_file_name(region));
}

std::vector<std::string> files_of_case(const std::string& id, const std::vector<Region>& regions,
                                       const std::vector<MapKind>& maps) {
  std::vector<std::string> names{mask_name(id), preview_name(id)};
  for (const MapKind kind : maps) {
    for (const Region& region : regions) names.push_back(map_name(id, kind, region.name()));
  }
  return names;
}

std::vector<std::string> names_to_claim(const PredictionRecord& record, const std::vector<MapKind>& maps,
                                        std::vector<std::string> names) {
  for (const std::string& id : record.cases) {
    if (!is_safe_case_name(id)) throw InputError("'{}' cannot name a file. Rename the case", id);
    for (std::string& file : files_of_case(id, record.regions, maps)) names.push_back(std::move(file));
    // Never written, but it would leave the case with two masks.
    names.push_back(id + ".nii");
  }
  names.insert(names.end(), {kRecordFile, kVolumesName, kSlicerColours, kItkSnapColours});
  return names;
}

NamedList<double> measure(const Mask& mask, const LabelScheme& scheme) {
  NamedList<double> ml;
  for (const Region& region : scheme.regions) ml[region.name()] = volume_ml(mask.voxels, mask.grid, region);
  return ml;
}

}  // namespace

std::string grid_mask_name(const std::string& id, const std::string& channel) {
  return fmt::format("grids/{}_{}.nii.gz", id, as_file_name(channel));
}

PredictionFolder::PredictionFolder(const Path& folder, PredictionRecord record,
                                   const std::vector<MapKind>& maps, Replace replace,
                                   std::vector<std::string> other_files)
    : record_(std::move(record)),
      asked_(record_),
      replace_(replace),
      folder_(folder, "predict", names_to_claim(record_, maps, std::move(other_files))) {
  // A training run or an evaluation may have its report in the same folder.
  const bool is_taken = std::filesystem::exists(folder / kReportFile) && !is_earlier_file(kReportFile);
  index_name_ = is_taken ? kOtherIndexName : kReportFile;
  const std::optional<PredictionRecord> earlier = read_prediction_record(folder);
  if (earlier) join_earlier_results(*earlier, replace);
  earlier_regions_ = earlier && !earlier->scheme.is_tumour ? earlier->regions : tumour_regions();
  // The masks of other settings keep their record until the first of them has a successor.
  if (record_.outdated.empty() || earlier->settings() == record_.settings()) take_over();
}

void PredictionFolder::join_earlier_results(const PredictionRecord& earlier, Replace replace) {
  const bool is_same = earlier.settings() == record_.settings();
  std::set<std::string> ids = earlier.cases;
  ids.merge(std::set(earlier.outdated));
  std::vector<std::string> in_the_way;
  for (const std::string& id : ids) {
    if (!std::filesystem::exists(folder_.path() / mask_name(id))) continue;
    if (!is_same || earlier.outdated.contains(id)) {
      record_.outdated.insert(id);
      if (!is_same || asked_.cases.contains(id)) in_the_way.push_back(id);
      continue;
    }
    record_.cases.insert(id);
    if (earlier.seen.contains(id)) record_.seen.insert(id);
    if (earlier.whole_only.contains(id)) record_.whole_only.insert(id);
    if (earlier.notes.contains(id)) record_.notes[id] = earlier.notes.at(id);
  }
  if (in_the_way.empty() || replace == Replace::kOtherSettingsToo) return;
  throw InputError(
      "{}: has masks of another model, other options or other labels: {}. Choose another --out, or add "
      "--replace",
      folder_.path().string(), join_few(in_the_way));
}

// Replaces the record on disk with that of this call's settings. An old volumes.csv would describe other
// masks, so it is removed.
void PredictionFolder::take_over() {
  if (std::exchange(is_record_written_, true)) return;
  if (!record_.outdated.empty()) folder_.remove(kVolumesName);
  folder_.write(kRecordFile, record_.text());
}

void PredictionFolder::refuse_other_scans(const std::string& id, const Scan& scan, const Mask& mask) const {
  const Path file = folder_.path() / mask_name(id);
  if (!std::filesystem::exists(file)) return;
  if (const std::optional<MaskStamp> earlier = MaskStamp::read(file)) {
    if (!earlier->is_of_other_scans(MaskStamp::of(asked_.settings(), scan, false))) return;
    throw InputError(
        "{}: is the mask of other scans that also had the name {}. Rename this case, choose another --out, "
        "or "
        "remove that mask",
        file.string(), id);
  }
  // Without a stamp, only an equal mask is sure to lose nothing.
  const auto differs = [&] {
    const std::vector<float> values = NiftiImage(file).read_frame().voxels;
    return !std::ranges::equal(values, mask.voxels, {}, {}, [&](std::uint8_t flags) -> float {
      return flags == 0 ? 0 : asked_.scheme.encode(flags);
    });
  };
  if (replace_ == Replace::kOwnResults && differs()) {
    throw InputError(
        "{}: differs from the new mask, and does not say which scans it is of. Choose another --out, or add "
        "--replace",
        file.string());
  }
}

void PredictionFolder::write_case(const std::string& id, const Scan& scan, CaseResult result,
                                  const Scheduler& schedule) {
  if (!asked_.cases.contains(id)) throw Error("the case {} is not in the record of predictions", id);
  refuse_other_scans(id, scan, result.mask);
  const Mask& mask = result.mask;
  const LabelScheme shown = shown_scheme(result.is_whole_only);
  StoredVisit stored{
      {id, result.patient.empty() ? id : result.patient, result.date, measure(mask, shown), result.notes}};

  // All of the case's files are whole before any gets its name. The mask, which marks it as done, comes last.
  std::vector<Effect> renames;
  const Scheduler later = [&](const Effect& rename) { renames.push_back(rename); };
  const auto write = [&](const std::string& name, const auto& writer) {
    folder_.write(stored.files.emplace_back(name), writer, later);
  };
  const NiftiHeader like = scan.output_header();
  for (const CaseMap& map : result.maps)
    write(map_name(id, map.kind, map.region), [&](const Path& file) { write_nifti(file, map.values, like); });
  MaskStamp stamp = MaskStamp::of(asked_.settings(), scan, result.is_seen);
  stamp.is_whole_only = result.is_whole_only;
  for (const OtherGrid& other : result.other_grids) {
    write(grid_mask_name(id, other.channel), [&](const Path& file) {
      write_mask(
          file, other.to_source ? warp_labels(mask, *other.to_source, other.grid) : realign(mask, other.grid),
          asked_.scheme, header_like(other.file, other.grid), stamp.text());
    });
  }
  write(preview_name(id), draw_preview(id, result.views, mask, shown).bytes);
  const std::string section =
      visit_section(stored.visit, {std::move(result.views), result.steps, result.is_seen}, mask, shown);
  write(mask_name(id), [&](const Path& file) {
    write_mask(file, std::move(result.mask), asked_.scheme, like, stamp.text());
    stored.mask_checksum = file_checksum(file);
  });
  folder_.write(visit_file_name(id), visit_file_text(stored, section),
                [&](const Effect& rename) { renames.insert(renames.end() - 1, rename); });

  schedule([this, id, stored, renames, is_seen = result.is_seen] {
    take_over();
    remove_what_describes_old_mask(stored);
    std::ranges::for_each(renames, at_once);
    written_[id] = stored;
    record_.outdated.erase(id);
    record_.seen.erase(id);
    if (is_seen) record_.seen.insert(id);
    record_.notes.erase(id);
    if (!stored.visit.notes.empty()) record_.notes[id] = join(stored.visit.notes, "; ");
  });
}

// This comes before the successor gets its name, so that no kill leaves numbers beside a mask that has
// others.
void PredictionFolder::remove_what_describes_old_mask(const StoredVisit& successor) {
  const std::string& id = successor.visit.id;
  const Path mask = folder_.path() / mask_name(id);
  const std::optional<StoredVisit> old = read_stored_visit(folder_.path(), id);
  if (std::filesystem::exists(mask) ? file_checksum(mask) == successor.mask_checksum : !old) return;

  std::vector<std::string> files =
      files_of_case(id, earlier_regions_, {MapKind::kProbability, MapKind::kUncertainty});
  files.insert(files.end(), {kVolumesName, kReportFile, kOtherIndexName});
  if (old) {
    files.insert(files.end(), old->files.begin(), old->files.end());
    files.push_back(page_name(old->visit.patient));
  }
  for (const std::string& file : files) {
    if (!std::ranges::contains(successor.files, file)) folder_.remove(file);
  }
}

// A mask of an older version, or one whose call was killed, may lack its part of the page. Then it gets one
// from the mask alone.
StoredVisit PredictionFolder::earlier_visit(const std::string& id) {
  const Path file = folder_.path() / mask_name(id);
  const std::optional<StoredVisit> old = read_stored_visit(folder_.path(), id);
  StoredVisit stored = old.value_or(StoredVisit{{id, patient_of(id)}});
  const std::uint32_t checksum = file_checksum(file);
  if (old && old->mask_checksum == checksum) return stored;

  const Mask mask = read_mask(file, record_.scheme);
  const LabelScheme shown = shown_scheme(record_.whole_only.contains(id));
  stored.mask_checksum = checksum;
  stored.visit.ml = measure(mask, shown);
  stored.visit.notes.clear();
  if (record_.notes.contains(id)) stored.visit.notes.push_back(record_.notes.at(id));
  const std::string section =
      visit_section(stored.visit, {.is_seen = record_.seen.contains(id)}, mask, shown);
  folder_.write(visit_file_name(id), visit_file_text(stored, section));
  return stored;
}

Table PredictionFolder::finish() {
  if (!is_record_written_) return tabulate({}, false);
  std::vector<StoredVisit> all, own;
  for (const std::string& id : record_.cases) {
    if (written_.contains(id)) {
      all.push_back(own.emplace_back(written_.at(id)));
    } else if (!record_.outdated.contains(id) && is_earlier_file(mask_name(id))) {
      all.push_back(earlier_visit(id));
    }
  }
  const LabelScheme scheme = shown_scheme(false);
  folder_.write(kRecordFile, record_.text());
  folder_.write(kVolumesName, tabulate(all, true).csv());
  folder_.write(kSlicerColours, slicer_colour_table(scheme));
  folder_.write(kItkSnapColours, itk_snap_colour_table(scheme));
  folder_.write(index_name_,
                index_page(update_pages(folder_, all, scheme, record_.model), scheme, record_.model));
  if (!record_.outdated.empty()) {
    warn("{}: keeps masks of other settings, which {}, the pages and `evaluate` leave out: {}",
         folder_.path().string(), kVolumesName, join_few({record_.outdated.begin(), record_.outdated.end()}));
  }
  return tabulate(own, false);
}

bool PredictionFolder::is_earlier_file(const std::string& name) const {
  return std::ranges::binary_search(folder_.earlier_files(), name);
}

// The masks' scheme, with only the regions that such a mask can tell.
LabelScheme PredictionFolder::shown_scheme(bool is_whole_only) const {
  LabelScheme scheme = asked_.scheme;
  scheme.regions = asked_.regions;
  if (is_whole_only) std::erase_if(scheme.regions, [](const Region& it) { return it != whole_tumour(); });
  return scheme;
}

Table PredictionFolder::tabulate(const std::vector<StoredVisit>& visits, bool in_full) const {
  std::vector<std::string> columns{"case"};
  for (const Region& region : record_.regions) columns.push_back(fmt::format("{}_ml", region.name()));
  if (in_full) columns.insert(columns.end(), {"patient", "date", "notes"});
  Table table(columns);
  for (const StoredVisit& stored : visits) {
    const Visit& visit = stored.visit;
    std::vector<Cell> cells{visit.id};
    for (const Region& region : record_.regions)
      cells.emplace_back(visit.ml.contains(region.name()) ? visit.ml.at(region.name()) : NAN, 3);
    if (in_full) cells.insert(cells.end(), {visit.patient, visit.date, join(visit.notes, "; ")});
    table.add_row(std::move(cells));
  }
  return table;
}

}  // namespace gyrus
