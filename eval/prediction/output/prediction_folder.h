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
#include "eval/prediction/output/patient_pages.h"
#include "eval/prediction/output/prediction_record.h"
#include "eval/reports/table.h"

namespace gyrus {

enum class MapKind : std::uint8_t { kProbability, kUncertainty };

enum class Replace : std::uint8_t { kOwnResults, kOtherSettingsToo };

struct CaseMap {
  MapKind kind;
  std::string region;
  Volume<float> values;
};

// Another of a case's images, on whose own grid the mask is written too.
struct OtherGrid {
  std::string channel;
  Path file;
  Grid grid;
  std::optional<Affine> to_source;  // from its world to the source image's, if it was registered
};

// All on the grid of the case's source image.
struct CaseResult {
  Mask mask;
  std::vector<CaseMap> maps;
  bool is_seen = false;
  std::vector<std::string> notes;
  bool is_whole_only = false;  // see MaskStamp
  std::string patient;         // by default the case's own name
  std::string date;
  std::vector<std::string> steps;  // see VisitDetails
  CaseViews views;
  std::vector<OtherGrid> other_grids;
};

std::string grid_mask_name(const std::string& id, const std::string& channel);

// The output of `predict`:
//   CASE.nii.gz  previews/CASE.png  volumes.csv  predictions.json
//   report.html  patients/PATIENT.html  colours-slicer.ctbl  colours-itksnap.txt  grids/CASE_CHANNEL.nii.gz
//   probabilities/CASE_REGION.nii.gz  uncertainty/CASE_REGION.nii.gz
// It never removes a mask. One is replaced only by a finished mask of the same scans.
class PredictionFolder {
 public:
  // Construct it before any work. It refuses to go on if somebody else's file is in the way or, unless
  // `replace` allows that, if the folder has masks of other settings. Those of the same settings join the
  // record. `other_files` are the pages and the masks on other grids that the cases will get.
  PredictionFolder(const Path& folder, PredictionRecord record, const std::vector<MapKind>& maps = {},
                   Replace replace = Replace::kOwnResults, std::vector<std::string> other_files = {});

  const PredictionRecord& asked() const { return asked_; }

  // Refuses a case whose name has the mask of other scans. Threads may call this side by side, provided that
  // `schedule`, which says when the files appear, runs its effects on one.
  void write_case(const std::string& id, const Scan& scan, CaseResult result,
                  const Scheduler& schedule = at_once);

  // Writes volumes.csv and the pages for every mask of these settings. Returns the volumes of this call's
  // cases.
  Table finish();
  // The page that leads to each patient's.
  Path index_file() const { return folder_.path() / index_name_; }

 private:
  void join_earlier_results(const PredictionRecord& earlier, Replace replace);
  void refuse_other_scans(const std::string& id, const Scan& scan, const Mask& mask) const;
  void take_over();
  void remove_what_describes_old_mask(const StoredVisit& successor);
  StoredVisit earlier_visit(const std::string& id);
  bool is_earlier_file(const std::string& name) const;
  LabelScheme shown_scheme(bool is_whole_only) const;
  Table tabulate(const std::vector<StoredVisit>& visits, bool in_full) const;

  PredictionRecord record_;
  const PredictionRecord asked_;  // which threads may read while `record_` changes
  const Replace replace_;
  OutputFolder folder_;
  std::vector<Region> earlier_regions_;  // whose maps may be left from other settings
  bool is_record_written_ = false;
  std::string index_name_;
  std::map<std::string, StoredVisit> written_;  // by this call
};

}  // namespace gyrus
