#include "training/weak/model_labels.h"

#include <algorithm>
#include <cmath>

#include "eval/scoring/statistics.h"
#include "training/weak/appearance.h"
#include "training/weak/main_pieces.h"
#include "training/weak/smoothing.h"

namespace gyrus {
namespace {

// Chosen by the Dice of the labels on training patients of BraTS 2018; the result changes little near them.
constexpr double kMissedSlices = 0.25;  // the share of tumour slices that the threshold may leave unmarked
constexpr double kFalseMarks = 0.002;   // the share of the clear slices' voxels that it may mark
constexpr float kLeastLogit = -1.5F;    // so that appearance can overrule a model that is sure, and wrong
constexpr float kAppearanceWeight = 3, kAppearanceThreshold = 0.3F;
constexpr float kNeighbourWeight = 4, kNeighbourThreshold = 0.3F, kNeighbourMm = 8;
constexpr int kRefinements = 3;
constexpr float kDoubt = 1;  // scores closer to zero than this decide nothing

// kAnyForeground or 0 for each voxel of a scan.
using Outline = std::vector<std::uint8_t>;

std::vector<float> as_shares(const Outline& outline) {
  std::vector<float> shares(outline.size());
  std::ranges::transform(outline, shares.begin(), is_foreground);
  return shares;
}

// Whether the model has to label this voxel.
bool is_open(const Example& example, std::size_t voxel) {
  return example.labels[voxel] == (kInside | kUnlabelled) &&
         example.slices[voxel / example.slice_area()] == SliceLabel::kTumour;
}

// Low enough to mark most tumour slices, and then raised until it marks little of the clear ones.
float marking_threshold(const Example& example, std::span<const float> logits) {
  const std::size_t area = example.slice_area();
  std::vector<double> peaks, clear;
  for (std::size_t z = 0; z < example.slices.size(); ++z) {
    if (example.slices[z] == SliceLabel::kTumour)
      peaks.push_back(std::ranges::max(logits.subspan(z * area, area)));
    if (example.slices[z] != SliceLabel::kClear) continue;
    for (std::size_t voxel = z * area; voxel < (z + 1) * area; ++voxel) {
      if (is_inside(example.labels[voxel])) clear.push_back(logits[voxel]);
    }
  }
  if (peaks.empty()) return 0;
  const double low = std::min(quantile(peaks, kMissedSlices), 0.0);
  if (clear.empty()) return static_cast<float>(low);
  const double highest = quantile(peaks, 0.5) - kDoubt;
  return static_cast<float>(std::min(std::max(low, quantile(clear, 1 - kFalseMarks)), highest));
}

// The real contours, and the open voxels whose value reaches the threshold.
Outline outline_from(const Example& example, std::span<const float> values, float threshold) {
  Outline outline(values.size());
  for (std::size_t voxel = 0; voxel < values.size(); ++voxel) {
    if (is_foreground(example.labels[voxel]) || (values[voxel] >= threshold && is_open(example, voxel)))
      outline[voxel] = kAnyForeground;
  }
  return outline;
}

// score = max(logit - threshold, kLeastLogit) + evidence of appearance + share of tumour nearby, weighted
std::vector<float> tumour_scores(const Example& example, std::span<const float> logits, float threshold,
                                 const Outline& outline) {
  const bool has_clear = std::ranges::contains(example.slices, SliceLabel::kClear);
  Appearance appearance(*example.scan);
  for (std::int64_t voxel = 0; voxel < std::ssize(logits); ++voxel) {
    if (outline[voxel] != 0 || example.labels[voxel] == kInside || (!has_clear && is_open(example, voxel)))
      appearance.add(voxel, outline[voxel] != 0);
  }
  std::vector<float> scores = std::move(appearance).evidence();
  const std::vector<float> nearby = local_mean(as_shares(outline), *example.scan, kNeighbourMm);
  for (std::size_t voxel = 0; voxel < scores.size(); ++voxel) {
    scores[voxel] = std::max(logits[voxel] - threshold, kLeastLogit) +
                    kAppearanceWeight * (scores[voxel] - kAppearanceThreshold) +
                    kNeighbourWeight * (nearby[voxel] - kNeighbourThreshold);
  }
  return scores;
}

}  // namespace

OutlineRules outline_rules(const Task& task, std::span<const Example> examples) {
  return {.stands_out = task.preprocessing.is_of_brains(),
          .is_main_pieces = contours_are_main_pieces(examples)};
}

void add_model_labels(Example& example, const ModelMarks& marks, OutlineRules rules) {
  const Scan& scan = *example.scan;
  const float threshold = marking_threshold(example, marks.logits);
  std::vector<float> scores = marks.logits;
  for (float& score : scores) score -= threshold;
  Outline outline = outline_from(example, scores, 0);
  if (rules.is_main_pieces) keep_main_pieces(outline, scan.size);
  for (int refinement = 0; refinement < kRefinements && rules.stands_out; ++refinement) {
    scores = tumour_scores(example, marks.logits, threshold, outline);
    outline = outline_from(example, scores, 0);
    if (!rules.is_main_pieces) continue;
    // Smoothing cuts the thin bridges by which a false mark may hang on the tumour.
    outline = outline_from(example, blurred(as_shares(outline), scan), 0.5F);
    keep_main_pieces(outline, scan.size);
  }

  const std::vector<float> nearness = blurred(as_shares(outline), scan);
  std::vector<std::uint8_t> labels = example.labels.to_vector();
  const std::size_t area = example.slice_area();
  for (std::size_t first = 0; first < labels.size(); first += area) {
    if (std::ranges::none_of(std::span(outline).subspan(first, area), is_foreground)) continue;
    for (std::size_t voxel = first; voxel < first + area; ++voxel) {
      if (!is_open(example, voxel)) continue;
      if (outline[voxel] != 0 && scores[voxel] > kDoubt) {
        labels[voxel] = kInside | marks.classes[voxel];
      } else if (outline[voxel] == 0 && (scores[voxel] < -kDoubt || nearness[voxel] == 0)) {
        labels[voxel] = kInside;
      }
    }
  }
  example.labels = scan.keep(std::move(labels));
}

Example false_marks(Example labelled, const ModelMarks& marks) {
  std::vector<std::uint8_t> labels(marks.logits.size(), kUnlabelled);
  for (std::size_t voxel = 0; voxel < labels.size(); ++voxel) {
    if (labelled.labels[voxel] == kInside && marks.logits[voxel] > 0) labels[voxel] = kInside;
  }
  labelled.labels = labelled.scan->keep(std::move(labels));
  return labelled;
}

}  // namespace gyrus
