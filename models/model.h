#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "data/preparation/scan.h"
#include "models/architecture.h"
#include "nn/arrays.h"

namespace gyrus {

// The most that post-processing removes: so much suits gliomas.
inline constexpr double kSmallComponentMm3 = 400;

// Everything but the weights that prediction needs.
struct ModelSpec {
  const Architecture* architecture = nullptr;
  NetworkPlan plan;
  Task task;
  float input_scale = 1;  // from z-scores to the range that the weights expect

  bool takes_grade = false;            // as a constant input channel
  Grade only_grade = Grade::kUnknown;  // if it was trained on one grade alone
  bool knows_flips = false;            // the flip logits were trained
  bool is_sided = false;               // some target keeps to the left or the right, so no image is mirrored
  bool has_explicit_scheme = false;    // the user gave its labels, so predictions are written in them
  double smallest_lesion_mm3 = kSmallComponentMm3;  // post-processing removes parts that are smaller
  float least_peak_logit = 0;                       // and a whole mask whose logits stay under this

  // The images that it or a model before it learnt from or was chosen on.
  Content seen;
  // All that a file of format 1 has in their place. They are never written.
  std::set<std::string> seen_cases, seen_patients;

  // The axes (x, y, z) along which a mirror image is as good as the image.
  std::array<bool, 3> mirrors() const;

  // These need Case::content. Another visit of the patient counts as seen.
  void add_seen(const Case& scan_case);
  bool has_seen(const Case& scan_case) const;
};

struct Model {
  ModelSpec spec;
  Arrays arrays;
};

inline constexpr const char* kConfigFile = "config.json";  // of a run
inline constexpr const char* kModelFile = "model.h5";
// What a run that diverged leaves in its place.
inline constexpr const char* kLastGoodFile = "last-good.h5";
inline constexpr const char* kCheckpointFile = "checkpoint.h5";

void write_model(const Path& path, const Model& model);
// Refuses a file whose arrays do not fit its network.
Model read_model(const Path& path);

std::string describe_as_json(const ModelSpec& spec);

// The plan in such a description, if it is of a 3D network.
std::optional<NetworkPlan> plan_from_json(const std::string& description);

// Changes whenever a value does.
std::uint32_t checksum(const Arrays& arrays);

}  // namespace gyrus
