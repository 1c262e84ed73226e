#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "data/preparation/scan.h"
#include "eval/scoring/components.h"
#include "nn/arrays.h"
#include "nn/models/resnet.h"

namespace gyrus {

enum class Net : std::uint8_t { kCompact, kMultiscale, kDeepscan, kDeepscanDeep };

std::string_view name(Net net);
Net parse_net(std::string_view text);

// Everything but the weights that prediction needs.
struct ModelSpec {
  Net net = Net::kCompact;
  ResNetVariant variant = ResNetVariant::kKerasOld;  // of the multi-scale net
  float input_scale = 1;                             // from z-scores to the range that the weights expect
  Preprocessing preprocessing;
  bool takes_grade = false;            // as a constant input channel
  Grade only_grade = Grade::kUnknown;  // if it was trained on one grade alone

  LabelScheme scheme;           // of the masks that it learnt from
  std::vector<Region> regions;  // that it was trained to mark
  bool knows_flips = false;     // the flip logits were trained

  bool has_explicit_scheme = false;                 // from --labels, so predictions are written in it
  double smallest_lesion_mm3 = kSmallComponentMm3;  // post-processing removes parts that are smaller

  // The images that it or a model before it learnt from or was chosen on.
  Content seen;
  // All that a file of format 1 has in their place. They are never written.
  std::set<std::string> seen_cases, seen_patients;

  Task task() const { return make_task(preprocessing, scheme, regions); }
  // Its regions, less enhancing tumour if it has no T1ce: only the contrast agent shows that.
  std::vector<Region> reported_regions() const;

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

// Changes whenever a value does.
std::uint32_t checksum(const Arrays& arrays);

}  // namespace gyrus
