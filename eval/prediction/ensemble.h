#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "data/images/mask.h"
#include "data/in_order.h"
#include "eval/prediction/find_models.h"
#include "eval/prediction/segmenter.h"
#include "nn/compute.h"

namespace gyrus {

inline constexpr const char* kNoEnhancing = "enhancing tumour is left out, because the model has no T1ce";

// One case's result, on the grid of its source image.
struct Prediction {
  Scan scan;                                                // as the first model saw it
  Mask mask;                                                // in the classes of Ensemble::scheme()
  std::vector<Volume<float>> probabilities, uncertainties;  // by region, if asked for
  // The first of Ensemble::regions(). Without T1ce that is the whole tumour alone, and its mask has one
  // label.
  std::vector<Region> regions;
  bool is_seen = false;            // by a model that predicted it
  std::vector<std::string> notes;  // the warnings, and what post-processing removed
};

struct PredictionSettings {
  bool flips = false;
  bool post_process = true;
  bool probabilities = false;
  bool uncertainty = false;
  bool with_skulls = false;  // the models learnt from heads, which a file of format 1 cannot say
};

// Models from one or more runs, whose logits are averaged.
class Ensemble {
 public:
  Ensemble(const std::vector<Path>& runs, const Compute& compute);
  ~Ensemble();

  // Those that any of the models marks.
  const std::vector<Region>& regions() const { return regions_; }
  // Whether enhancing tumour is not among them because no model that marks it has T1ce.
  bool leaves_out_enhancing() const;
  // The model with the most regions, whose labels the masks can be written in.
  const ModelSpec& principal() const;
  const LabelScheme& scheme() const { return principal().task.scheme; }
  // For open_dataset. A brain's sequences are known by their names alone, and never by their numbers.
  ChannelHints channel_hints() const;
  // Differs whenever a weight does.
  std::string identity() const;
  // With its weights in fp32. Nothing if there are several.
  std::optional<Model> only_model();

  // Threads may call this side by side, and take turns on the device. Warnings go through `schedule`.
  // `visit` sees the images of the first model.
  Prediction predict(const Case& scan_case, const PredictionSettings& settings,
                     const Scheduler& schedule = at_once, const ImagesVisitor& visit = {});

 private:
  struct Member;
  // From each run, the models for the case's grade; of those, the ones that have not seen it, if any. Refuses
  // a case for which there is none.
  std::vector<Member*> choose(const Case& scan_case) const;
  Logits segment(Member& member, const Scan& scan, Grade grade, bool flips);

  std::vector<std::vector<std::unique_ptr<Member>>> runs_;
  std::vector<Region> regions_;
  std::mutex device_mutex_;
};

}  // namespace gyrus
