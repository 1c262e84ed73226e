#include "eval/prediction_folder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "eval/json_file.h"
#include "eval/metrics.h"
#include "eval/picture.h"

namespace gyrus {
namespace {

constexpr int kFormat = 1;
constexpr const char* kRecordName = "predictions.json";
constexpr const char* kVolumesName = "volumes.csv";

std::string mask_name(const std::string& id) { return id + ".nii.gz"; }
std::string preview_name(const std::string& id) { return "previews/" + id + ".png"; }
std::string map_name(const std::string& id, MapKind kind, Region region) {
  return fmt::format("{}/{}_{}.nii.gz", kind == MapKind::kProbability ? "probabilities" : "uncertainty", id,
                     name(region));
}

std::vector<std::string> files_of_case(const std::string& id, const std::vector<Region>& regions,
                                       const std::vector<MapKind>& maps) {
  std::vector<std::string> names{mask_name(id), preview_name(id)};
  for (const MapKind kind : maps) {
    for (const Region region : regions) names.push_back(map_name(id, kind, region));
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
  names.insert(names.end(), {kRecordName, kVolumesName});
  return names;
}

std::string record_text(const PredictionRecord& record) {
  std::vector<std::string_view> regions;
  regions.reserve(record.regions.size());
  for (const Region region : record.regions) regions.push_back(name(region));
  return json_text({{"format", kFormat},
                    {"model", record.model},
                    {"labels", record.scheme.text()},
                    {"regions", regions},
                    {"cases", record.cases},
                    {"seen_in_training", record.seen}});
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

std::optional<PredictionRecord> read_prediction_record(const Path& folder) {
  const Path path = folder / kRecordName;
  if (!std::filesystem::exists(path)) return std::nullopt;
  return read_json_file(path, "predict", kFormat, [&](const OrderedJson& json) {
    PredictionRecord record{.scheme = LabelScheme::parse(json.at("labels").get<std::string>()),
                            .model = json.at("model"),
                            .cases = json.at("cases"),
                            .seen = json.at("seen_in_training")};
    for (const std::string& text : json.at("regions").get<std::vector<std::string>>()) {
      const std::optional<Region> region = find_region(text);
      if (!region) throw InputError("{}: '{}' is not a region. Run `predict` again", path.string(), text);
      record.regions.push_back(*region);
    }
    return record;
  });
}

PredictionFolder::PredictionFolder(const Path& folder, PredictionRecord record,
                                   const std::vector<MapKind>& maps)
    : record_(std::move(record)), folder_(folder, "predict", names_to_claim(record_, maps)) {
  // In this order, the record on disk describes every mask beside it at every moment.
  clear_earlier_results();
  folder_.write(kRecordName, record_text(record_));
}

void PredictionFolder::clear_earlier_results() {
  const std::optional<PredictionRecord> earlier = read_prediction_record(folder_.path());
  const std::vector<std::string>& files = folder_.earlier_files();
  const bool same_model = earlier && earlier->model == record_.model && earlier->scheme == record_.scheme &&
                          earlier->regions == record_.regions;
  std::set<std::string> keep{kRecordName};
  if (same_model) {
    for (const std::string& id : earlier->cases) {
      if (record_.cases.contains(id) || !std::binary_search(files.begin(), files.end(), mask_name(id)))
        continue;
      kept_.push_back(id);
      record_.cases.insert(id);
      if (earlier->seen.contains(id)) record_.seen.insert(id);
      for (std::string& file :
           files_of_case(id, record_.regions, {MapKind::kProbability, MapKind::kUncertainty})) {
        keep.insert(std::move(file));
      }
    }
  } else if (earlier) {
    inform("{}: removing the results of another model or other settings", folder_.path().string());
  }
  for (const std::string& file : files) {
    if (!keep.contains(file)) folder_.remove(file);
  }
  if (!earlier) return;
  for (const std::string& id : earlier->cases) {
    const Path mask = folder_.path() / mask_name(id);
    if (!record_.cases.contains(id) && std::filesystem::exists(mask)) {
      warn("{}: was changed after `predict` wrote it, so it stays. It is not one of these results",
           mask.string());
    }
  }
}

void PredictionFolder::require_asked(const std::string& id) const {
  if (!record_.cases.contains(id)) throw Error("the case {} is not in the record of predictions", id);
}

void PredictionFolder::write_map(const std::string& id, const Scan& scan, MapKind kind, Region region,
                                 const Volume<float>& map, const Scheduler& schedule) {
  require_asked(id);
  folder_.write(
      map_name(id, kind, region), [&](const Path& file) { write_nifti(file, map, scan.source); }, schedule);
}

void PredictionFolder::write_case(const std::string& id, const Scan& scan, Mask mask,
                                  const Scheduler& schedule) {
  require_asked(id);
  const std::vector<double> volumes = measure(mask);
  const std::vector<std::uint8_t> shown = sample_mask(mask, scan.grid());
  folder_.write(preview_name(id), draw_three_planes(make_backdrop(scan), {{id, shown}}).bytes, schedule);
  folder_.write(
      mask_name(id),
      [&](const Path& file) { write_mask(file, std::move(mask), record_.scheme, scan.source); }, schedule);
  schedule([this, id, volumes] {
    const std::lock_guard guard(mutex_);
    volumes_[id] = volumes;
  });
}

Table PredictionFolder::finish() {
  Volumes all = volumes_;
  for (const std::string& id : kept_)
    all[id] = measure(read_mask(folder_.path() / mask_name(id), record_.scheme));
  folder_.write(kVolumesName, tabulate(all).csv());
  return tabulate(volumes_);
}

std::vector<double> PredictionFolder::measure(const Mask& mask) const {
  std::vector<double> volumes;
  volumes.reserve(record_.regions.size());
  for (const Region region : record_.regions)
    volumes.push_back(volume_ml(mask.voxels, mask.grid, label_bit(region)));
  return volumes;
}

Table PredictionFolder::tabulate(const Volumes& volumes) const {
  std::vector<std::string> columns{"case"};
  for (const Region region : record_.regions) columns.push_back(fmt::format("{}_ml", name(region)));
  Table table(columns);
  for (const auto& [id, millilitres] : volumes) {
    std::vector<Cell> cells{id};
    for (const double value : millilitres) cells.emplace_back(value, 3);
    table.add_row(std::move(cells));
  }
  return table;
}

}  // namespace gyrus
