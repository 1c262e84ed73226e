#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/images/mask.h"
#include "data/layouts/dataset.h"
#include "eval/prediction/output/prediction_record.h"
#include "eval/scoring/evaluation.h"

namespace gyrus {

// A case's two masks on one grid, both in the classes of the truth's scheme.
struct MaskPair {
  Mask truth;
  std::optional<Mask> prediction;
  std::string problem;  // why there is no prediction
};

// Decides which cases and regions an evaluation covers, and finds their masks.
class ScoringTask {
 public:
  explicit ScoringTask(const EvaluationSettings& settings);

  const std::vector<Case>& cases() const { return data_.cases; }
  // The evaluation with everything but its cases' scores.
  const Evaluation& outline() const { return outline_; }
  const LabelScheme& scheme() const { return truth_scheme_; }
  bool is_seen(const Case& scan_case) const { return record_ && record_->seen.contains(scan_case.id); }
  // Whether it was predicted without T1ce, so that its mask says nothing of core and enhancing tumour.
  bool is_whole_only(const std::string& id) const { return record_ && record_->whole_only.contains(id); }
  bool is_control(const std::string& id) const { return controls_.contains(id); }

  // Refuses a case whose truth cannot be read.
  MaskPair load(const Case& scan_case) const;

 private:
  void choose_cases(const EvaluationSettings& settings);
  void find_predictions(bool every_file_counts);
  void refuse_self_scoring() const;
  LabelScheme foreign_scheme(const std::optional<LabelScheme>& labels);
  void choose_regions();
  Path prediction_of(const Case& scan_case) const;
  Mask truth_of(const Case& scan_case) const;

  Path folder_;
  Dataset data_;
  LabelScheme truth_scheme_;
  std::optional<PredictionRecord> record_;
  LabelScheme prediction_scheme_;
  std::map<std::string, std::vector<Path>> files_;  // by case
  std::set<std::string> controls_;
  Evaluation outline_;
};

}  // namespace gyrus
