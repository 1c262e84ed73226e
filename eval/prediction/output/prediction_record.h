#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "data/label_scheme.h"

namespace gyrus {

inline constexpr const char* kRecordFile = "predictions.json";

inline std::string mask_name(const std::string& id) { return id + ".nii.gz"; }

// What `evaluate` must know about a folder of masks: its predictions.json.
struct PredictionRecord {
  LabelScheme scheme;           // in which the masks are written
  std::vector<Region> regions;  // that the model predicts
  // Differs whenever the masks might: name the weights (by a checksum) and the settings of prediction.
  std::string model;
  std::set<std::string> cases;  // asked for
  std::set<std::string> seen;   // in training, by the model that predicts them
  // Cases whose mask is still that of other settings, because `--replace` has not given it a successor.
  std::set<std::string> outdated;
  std::map<std::string, std::string> notes;  // by case
  std::set<std::string> whole_only;          // see MaskStamp. Only the masks record it

  // A checksum of the scheme, the regions and the model.
  std::uint32_t settings() const;
  std::string text() const;
};

// Nothing for a folder that another program wrote. Where the record lags behind the masks, as after a kill,
// their own stamps correct it.
std::optional<PredictionRecord> read_prediction_record(const Path& folder);

}  // namespace gyrus
