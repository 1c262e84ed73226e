#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/mask.h"
#include "data/scan.h"
#include "eval/output_folder.h"
#include "eval/table.h"

namespace gyrus {

// What `evaluate` must know about a folder of masks: its predictions.json.
struct PredictionRecord {
  LabelScheme scheme;           // in which the masks are written
  std::vector<Region> regions;  // that the model predicts
  // Differs whenever the masks might: name the weights (by a checksum) and the settings of prediction.
  std::string model;
  std::set<std::string> cases;  // asked for
  std::set<std::string> seen;   // in training, by the model that predicts them
};

// Nothing for a folder that another program wrote.
std::optional<PredictionRecord> read_prediction_record(const Path& folder);

enum class MapKind : std::uint8_t { kProbability, kUncertainty };

// The output of `predict`:
//   CASE.nii.gz  previews/CASE.png  volumes.csv  predictions.json
//   probabilities/CASE_REGION.nii.gz  uncertainty/CASE_REGION.nii.gz
class PredictionFolder {
 public:
  // Construct it before any work: it refuses to go on if somebody else's file is in the way. Then it removes
  // what `predict` wrote here before, except the same model's results for other cases, which join the record.
  PredictionFolder(const Path& folder, PredictionRecord record, const std::vector<MapKind>& maps = {});

  // Both take volumes on scan.source.grid, and are thread-safe. Write a case's maps before its mask, which
  // marks it as done. `schedule` says when the files appear.
  void write_map(const std::string& id, const Scan& scan, MapKind kind, Region region,
                 const Volume<float>& map, const Scheduler& schedule = at_once);
  void write_case(const std::string& id, const Scan& scan, Mask mask, const Scheduler& schedule = at_once);

  // Writes volumes.csv for every mask in the folder. Returns the same table for this call's cases alone.
  Table finish();

 private:
  using Volumes = std::map<std::string, std::vector<double>>;  // ml by case, in the order of the regions

  void clear_earlier_results();
  void require_asked(const std::string& id) const;
  std::vector<double> measure(const Mask& mask) const;
  Table tabulate(const Volumes& volumes) const;

  PredictionRecord record_;
  OutputFolder folder_;
  std::vector<std::string> kept_;  // cases of earlier calls
  std::mutex mutex_;
  Volumes volumes_;
};

}  // namespace gyrus
