#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "data/in_order.h"
#include "data/mask.h"
#include "eval/segmenter.h"
#include "nn/compute.h"

namespace gyrus {

// The models that a path stands for: a model file, a run's model, its folds' models or, for a run of
// `gyrus grade`, those of its HGG and LGG arms.
std::vector<Path> find_models(const Path& run_or_file);

// One case's result, on the grid of its source image.
struct Prediction {
  Scan scan;  // as the first model saw it
  Mask mask;
  std::vector<Volume<float>> probabilities, uncertainties;  // by region, if asked for
};

struct PredictionSettings {
  bool flips = false;
  bool post_process = true;
  bool probabilities = false;
  bool uncertainty = false;
};

// Models from one or more runs, whose logits are averaged.
class Ensemble {
 public:
  Ensemble(const std::vector<Path>& runs, const Compute& compute);
  ~Ensemble();

  // Those that any of the models marks.
  const std::vector<Region>& regions() const { return regions_; }
  // That of a model with the most regions.
  const LabelScheme& scheme() const;
  // Differs whenever a weight does.
  std::string identity() const;

  // Whether a model that would predict this case has trained on it.
  bool has_seen(const Case& scan_case) const;
  // Threads may call this side by side, and take turns on the device. Warnings go through `schedule`.
  Prediction predict(const Case& scan_case, const PredictionSettings& settings,
                     const Scheduler& schedule = at_once);

 private:
  struct Member;
  // From each run, the models for the case's grade; of those, the ones that have not seen it, if any.
  std::vector<Member*> choose(const Case& scan_case) const;
  Logits segment(Member& member, const Scan& scan, Grade grade, bool flips);

  std::vector<std::vector<std::unique_ptr<Member>>> runs_;
  std::vector<Region> regions_;
  std::mutex device_mutex_;
};

}  // namespace gyrus
