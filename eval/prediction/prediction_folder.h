#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/images/mask.h"
#include "data/preparation/scan.h"
#include "eval/output_folder.h"
#include "eval/prediction/prediction_record.h"
#include "eval/reports/table.h"

namespace gyrus {

enum class MapKind : std::uint8_t { kProbability, kUncertainty };

enum class Replace : std::uint8_t { kOwnResults, kOtherSettingsToo };

struct CaseMap {
  MapKind kind;
  std::string region;
  Volume<float> values;
};

// All on the grid of the case's source image.
struct CaseResult {
  Mask mask;
  std::vector<CaseMap> maps;
  bool is_seen = false;
  std::vector<std::string> notes;
};

// The output of `predict`:
//   CASE.nii.gz  previews/CASE.png  volumes.csv  predictions.json
//   probabilities/CASE_REGION.nii.gz  uncertainty/CASE_REGION.nii.gz
// It never removes a mask. One is replaced only by a finished mask of the same scans.
class PredictionFolder {
 public:
  // Construct it before any work. It refuses to go on if somebody else's file is in the way or, unless
  // `replace` allows that, if the folder has masks of other settings. Those of the same settings join the
  // record.
  PredictionFolder(const Path& folder, PredictionRecord record, const std::vector<MapKind>& maps = {},
                   Replace replace = Replace::kOwnResults);

  const PredictionRecord& asked() const { return asked_; }

  // Refuses a case whose name has the mask of other scans. Threads may call this side by side, provided that
  // `schedule`, which says when the files appear, runs its effects on one.
  void write_case(const std::string& id, const Scan& scan, CaseResult result,
                  const Scheduler& schedule = at_once);

  // Writes volumes.csv for every mask of these settings. Returns the volumes of this call's cases.
  Table finish();

 private:
  using Volumes = std::map<std::string, std::vector<double>>;  // ml by case, in the order of the regions

  void join_earlier_results(const PredictionRecord& earlier, Replace replace);
  void refuse_other_scans(const std::string& id, const Scan& scan, const Mask& mask) const;
  void take_over();
  void note_written(const std::string& id, const std::set<std::string>& files);
  std::vector<double> measure(const Mask& mask) const;
  Table tabulate(const Volumes& volumes, bool with_notes) const;

  PredictionRecord record_;
  const PredictionRecord asked_;  // which threads may read while `record_` changes
  const Replace replace_;
  OutputFolder folder_;
  std::vector<Region> earlier_regions_;  // whose maps may be left from other settings
  bool is_record_written_ = false;
  Volumes volumes_;
};

}  // namespace gyrus
