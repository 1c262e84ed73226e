#include "eval/prediction/confidence.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace gyrus {
namespace {

constexpr std::size_t kLeastCases = 5;
// On BraTS, healthy brains peak at up to 0.43 of the median and 0.61 of the lowest.
constexpr float kShareOfMedian = 0.5F, kShareOfLowest = 0.7F;

}  // namespace

bool lacks_contrast(const Task& task, const Scan& scan) {
  return std::ranges::contains(task.preprocessing.channels, "t1ce", &Channel::name) &&
         !scan.hashes.contains("t1ce");
}

float peak_logit(std::span<const float> logits, std::size_t regions) {
  float peak = std::numeric_limits<float>::lowest();
  for (std::size_t i = 0; i < logits.size(); i += regions) peak = std::max(peak, logits[i]);
  return peak;
}

std::vector<int> calibration_cases(const std::vector<std::int64_t>& tumour_voxels) {
  std::vector<int> by_size;
  for (int i = 0; i < std::ssize(tumour_voxels); ++i) {
    if (tumour_voxels[i] > 0) by_size.push_back(i);
  }
  std::ranges::stable_sort(by_size, {}, [&](int i) { return tumour_voxels[i]; });
  if (by_size.size() <= kCalibrationCases) return by_size;
  std::vector<int> chosen(kCalibrationCases);
  for (std::size_t i = 0; i < kCalibrationCases; ++i)
    chosen[i] = by_size[i * (by_size.size() - 1) / (kCalibrationCases - 1)];
  return chosen;
}

float least_peak_logit(std::vector<float> training_peaks) {
  if (training_peaks.size() < kLeastCases) return 0;
  std::ranges::sort(training_peaks);
  const float median = training_peaks[training_peaks.size() / 2], lowest = training_peaks.front();
  // The second term spares small or faint tumours, if the model learnt from any.
  return std::max(0.0F, std::min(kShareOfMedian * median, kShareOfLowest * lowest));
}

std::optional<std::string> drop_doubtful_mask(std::span<std::uint8_t> labels, const Grid& grid,
                                              Confidence confidence) {
  if (confidence.least_peak == 0 || confidence.peak >= confidence.least_peak) return std::nullopt;
  const auto marked = std::ranges::count_if(labels, [](std::uint8_t label) { return label != 0; });
  const double millilitres = static_cast<double>(marked) * grid.voxel_mm3() / 1000;
  if (marked == 0 || millilitres > kLargestDoubtfulMl) return std::nullopt;
  std::ranges::fill(labels, 0);
  return fmt::format(
      "post-processing removed all {:.3f} ml as doubtful: the peak logit is {:.1f}, and this model needs "
      "{:.1f} for a tumour. Predict without post-processing to keep it",
      millilitres, confidence.peak, confidence.least_peak);
}

}  // namespace gyrus
