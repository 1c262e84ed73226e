#include "training/weak/model_labels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eval/scoring/statistics.h"

namespace gyrus {
namespace {

// Chosen by the Dice of the labels on training patients of BraTS 2018; the result changes little near them.
constexpr double kMissedSlices = 0.25;  // the share of tumour slices that the threshold may leave unmarked
constexpr float kAppearanceWeight = 3, kAppearanceThreshold = 0.7F;
constexpr float kDoubt = 1;  // scores closer to zero than this decide nothing

// A histogram has this many bins for each of the first channels, over these z-scores.
constexpr int kBins = 16, kMostChannels = 4;
constexpr float kDarkest = -3, kBrightest = 6;
constexpr float kRarest = 1e-5F;

// Blurs with (1, 2, 1) / 4 along an axis of that length and stride.
void blur(std::vector<float>& values, std::int64_t length, std::int64_t stride) {
  const std::vector<float> sharp = values;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const std::int64_t place = i / stride % length;
    values[i] =
        (sharp[place > 0 ? i - stride : i] + 2 * sharp[i] + sharp[place + 1 < length ? i + stride : i]) / 4;
  }
}

// For each voxel, the log of how much likelier its intensities are under tumour than under healthy tissue.
class Appearance {
 public:
  explicit Appearance(const Scan& scan)
      : scan_(scan),
        tumour_(static_cast<std::size_t>(std::pow(kBins, std::min(scan.channels, kMostChannels)))),
        healthy_(tumour_) {}

  void add(std::int64_t voxel, bool is_tumour) { ++(is_tumour ? tumour_ : healthy_)[bin_of(voxel)]; }

  std::vector<float> evidence() && {
    for (std::vector<float>* histogram : {&tumour_, &healthy_}) {
      for (std::int64_t stride = 1; stride < std::ssize(*histogram); stride *= kBins)
        blur(*histogram, kBins, stride);
      const auto total = static_cast<float>(std::accumulate(histogram->begin(), histogram->end(), 1e-9));
      for (float& count : *histogram) count = std::log(count / total + kRarest);
    }
    std::vector<float> ratios(scan_.labels.size());
    for (std::int64_t voxel = 0; voxel < std::ssize(ratios); ++voxel) {
      if (is_inside(scan_.labels[voxel])) ratios[voxel] = tumour_[bin_of(voxel)] - healthy_[bin_of(voxel)];
    }
    std::int64_t stride = 1;
    for (int axis = 0; axis < 3; stride *= scan_.size[axis++]) {
      if (!scan_.thick[axis]) blur(ratios, scan_.size[axis], stride);
    }
    return ratios;
  }

 private:
  std::size_t bin_of(std::int64_t voxel) const {
    std::size_t bin = 0;
    for (int channel = 0; channel < std::min(scan_.channels, kMostChannels); ++channel) {
      const float z_score = static_cast<float>(scan_.voxels[voxel * scan_.channels + channel]) * kVoxelUnit;
      bin = bin * kBins + std::clamp(static_cast<int>((z_score - kDarkest) / (kBrightest - kDarkest) * kBins),
                                     0, kBins - 1);
    }
    return bin;
  }

  const Scan& scan_;
  std::vector<float> tumour_, healthy_;
};

float marking_threshold(const Example& example, std::span<const float> logits) {
  const std::size_t area = example.slice_area();
  std::vector<double> peaks;
  for (std::size_t z = 0; z < example.slices.size(); ++z) {
    if (example.slices[z] == SliceLabel::kTumour)
      peaks.push_back(std::ranges::max(logits.subspan(z * area, area)));
  }
  return peaks.empty() ? 0 : std::min(static_cast<float>(quantile(peaks, kMissedSlices)), 0.0F);
}

std::vector<float> appearance_evidence(const Example& example, std::span<const float> logits,
                                       float threshold) {
  const std::size_t area = example.slice_area();
  const bool has_clear = std::ranges::contains(example.slices, SliceLabel::kClear);
  Appearance appearance(*example.scan);
  for (std::int64_t voxel = 0; voxel < std::ssize(logits); ++voxel) {
    const std::uint8_t label = example.labels[voxel];
    if (!is_inside(label)) continue;
    if (!is_unlabelled(label)) {
      appearance.add(voxel, is_foreground(label));
    } else if (example.slices[voxel / area] == SliceLabel::kTumour &&
               (logits[voxel] >= threshold || !has_clear)) {
      appearance.add(voxel, logits[voxel] >= threshold);
    }
  }
  return std::move(appearance).evidence();
}

}  // namespace

void add_model_labels(Example& example, std::span<const float> logits, LabelView classes) {
  const float threshold = marking_threshold(example, logits);
  const std::vector<float> evidence = appearance_evidence(example, logits, threshold);

  std::vector<std::uint8_t> outlined = example.labels.to_vector();
  for (int z = 0; z < std::ssize(example.slices); ++z) {
    if (example.slices[z] != SliceLabel::kTumour) continue;
    const std::span<const std::uint8_t> labels = example.slice_labels(z);
    std::vector<std::uint8_t> drawn(labels.size());
    for (std::size_t i = 0, voxel = z * labels.size(); i < labels.size(); ++i, ++voxel) {
      const float score =
          logits[voxel] - threshold + kAppearanceWeight * (evidence[voxel] - kAppearanceThreshold);
      if (is_inside(labels[i]))
        drawn[i] = kInside | (score > kDoubt    ? (classes.empty() ? kAnyForeground : classes[voxel])
                              : score < -kDoubt ? 0
                                                : kUnlabelled);
    }
    if (std::ranges::any_of(drawn, is_foreground)) std::ranges::copy(drawn, &outlined[z * labels.size()]);
  }
  example.labels = example.scan->keep(std::move(outlined));
}

}  // namespace gyrus
