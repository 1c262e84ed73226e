#include "eval/prediction/output/prediction_folder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "data/tables/text.h"
#include "eval/prediction/output/mask_stamp.h"
#include "eval/reports/picture.h"
#include "eval/scoring/metrics.h"

namespace gyrus {
namespace {

constexpr const char* kVolumesName = "volumes.csv";

std::string preview_name(const std::string& id) { return "previews/" + id + ".png"; }
std::string map_name(const std::string& id, MapKind kind, const std::string& region) {
  std::string name =
      fmt::format("{}/{}_", kind == MapKind::kProbability ? "probabilities" : "uncertainty", id);
  // A label's name must not lead into another folder.
  for (const unsigned char letter : region) {
    const bool is_plain = letter != '/' && letter != '\\' && letter != '%' && std::iscntrl(letter) == 0;
    name += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", letter);
  }
  return name + ".nii.gz";
}

std::vector<std::string> files_of_case(const std::string& id, const std::vector<Region>& regions,
                                       const std::vector<MapKind>& maps) {
  std::vector<std::string> names{mask_name(id), preview_name(id)};
  for (const MapKind kind : maps) {
    for (const Region& region : regions) names.push_back(map_name(id, kind, region.name()));
  }
  return names;
}

std::vector<std::string> names_to_claim(const PredictionRecord& record, const std::vector<MapKind>& maps) {
  std::vector<std::string> names;
  for (const std::string& id : record.cases) {
    if (!is_safe_case_name(id)) throw InputError("'{}' cannot name a file. Rename the case", id);
    for (std::string& file : files_of_case(id, record.regions, maps)) names.push_back(std::move(file));
    // Never written, but it would leave the case with two masks.
    names.push_back(id + ".nii");
  }
  names.insert(names.end(), {kRecordFile, kVolumesName});
  return names;
}

// The mask's nearest voxel for each of `grid`. Showing the very mask that is written checks its way back too.
std::vector<std::uint8_t> sample_mask(const Mask& mask, const Grid& grid) {
  const Affine to_mask = mask.grid.to_world.inverse() * grid.to_world;
  std::vector<std::uint8_t> labels(grid.voxel_count());
  for (int z = 0; z < grid.size[2]; ++z) {
    for (int y = 0; y < grid.size[1]; ++y) {
      const Vector3 start = to_mask({0, 1.0 * y, 1.0 * z});
      for (int x = 0; x < grid.size[0]; ++x) {
        const auto nearest = [&](int axis) {
          const double position = start[axis] + x * to_mask.rows[axis][0] + 0.5;
          return std::clamp(static_cast<int>(position), 0, mask.grid.size[axis] - 1);
        };
        labels[grid.offset(x, y, z)] = mask.at(nearest(0), nearest(1), nearest(2));
      }
    }
  }
  return labels;
}

}  // namespace

PredictionFolder::PredictionFolder(const Path& folder, PredictionRecord record,
                                   const std::vector<MapKind>& maps, Replace replace)
    : record_(std::move(record)),
      asked_(record_),
      replace_(replace),
      folder_(folder, "predict", names_to_claim(record_, maps)) {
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
    if (!earlier->is_of_other_scans(MaskStamp::of(0, scan, false))) return;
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
  const std::vector<double> volumes = measure(result.mask);

  // All of the case's files are whole before any gets its name. The mask, which marks it as done, comes last.
  std::vector<Effect> renames;
  const Scheduler later = [&](const Effect& rename) { renames.push_back(rename); };
  const NiftiHeader like = scan.output_header();
  std::set<std::string> files{preview_name(id), mask_name(id)};
  for (const CaseMap& map : result.maps) {
    folder_.write(
        *files.insert(map_name(id, map.kind, map.region)).first,
        [&](const Path& file) { write_nifti(file, map.values, like); }, later);
  }
  const std::vector<std::uint8_t> shown = sample_mask(result.mask, scan.grid());
  folder_.write(preview_name(id), draw_three_planes(make_backdrop(scan), asked_.scheme, {{id, shown}}).bytes,
                later);
  const std::string stamp = MaskStamp::of(asked_.settings(), scan, result.is_seen).text();
  folder_.write(
      mask_name(id),
      [&](const Path& file) { write_mask(file, std::move(result.mask), asked_.scheme, like, stamp); }, later);

  schedule([this, id, volumes, renames, files, is_seen = result.is_seen, notes = join(result.notes, "; ")] {
    take_over();
    std::ranges::for_each(renames, at_once);
    note_written(id, files);
    volumes_[id] = volumes;
    record_.seen.erase(id);
    if (is_seen) record_.seen.insert(id);
    record_.notes.erase(id);
    if (!notes.empty()) record_.notes[id] = notes;
  });
}

// The maps of a mask of other settings go with it.
void PredictionFolder::note_written(const std::string& id, const std::set<std::string>& files) {
  if (record_.outdated.erase(id) == 0) return;
  for (const std::string& file :
       files_of_case(id, earlier_regions_, {MapKind::kProbability, MapKind::kUncertainty})) {
    if (!files.contains(file)) folder_.remove(file);
  }
}

Table PredictionFolder::finish() {
  if (!is_record_written_) return tabulate({}, false);
  Volumes all = volumes_;
  for (const std::string& id : record_.cases) {
    if (all.contains(id) || record_.outdated.contains(id) ||
        !std::ranges::binary_search(folder_.earlier_files(), mask_name(id)))
      continue;
    all[id] = measure(read_mask(folder_.path() / mask_name(id), record_.scheme));
  }
  folder_.write(kRecordFile, record_.text());
  folder_.write(kVolumesName, tabulate(all, true).csv());
  if (!record_.outdated.empty()) {
    warn("{}: keeps masks of other settings, which {} and `evaluate` leave out: {}", folder_.path().string(),
         kVolumesName, join_few({record_.outdated.begin(), record_.outdated.end()}));
  }
  return tabulate(volumes_, false);
}

std::vector<double> PredictionFolder::measure(const Mask& mask) const {
  std::vector<double> volumes;
  volumes.reserve(asked_.regions.size());
  for (const Region& region : asked_.regions) volumes.push_back(volume_ml(mask.voxels, mask.grid, region));
  return volumes;
}

Table PredictionFolder::tabulate(const Volumes& volumes, bool with_notes) const {
  std::vector<std::string> columns{"case"};
  for (const Region& region : record_.regions) columns.push_back(fmt::format("{}_ml", region.name()));
  if (with_notes) columns.emplace_back("notes");
  Table table(columns);
  for (const auto& [id, millilitres] : volumes) {
    std::vector<Cell> cells{id};
    for (const double value : millilitres) cells.emplace_back(value, 3);
    if (with_notes) cells.emplace_back(record_.notes.contains(id) ? record_.notes.at(id) : "");
    table.add_row(std::move(cells));
  }
  return table;
}

}  // namespace gyrus
