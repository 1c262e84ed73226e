#include "data/preparation/intensities.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "data/images/mask.h"
#include "data/parallel.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr std::size_t kSampledCases = 24;

// The finite ones of about `count` evenly spaced values.
std::vector<float> even_sample(const std::vector<float>& values, std::size_t count) {
  std::vector<float> sample;
  for (std::size_t i = 0; i < values.size(); i += (values.size() / count) | 1) {
    if (std::isfinite(values[i])) sample.push_back(values[i]);
  }
  return sample;
}

// The 0.5th and 99.5th percentiles, and the mean and deviation of the values once clipped to them.
IntensityWindow describe_sample(std::vector<float> sample) {
  if (sample.empty()) return {};
  const std::size_t tail = sample.size() / 200;
  std::ranges::nth_element(sample, sample.begin() + tail);
  const float low = sample[tail];
  std::ranges::nth_element(sample, sample.end() - 1 - tail);
  const float high = sample[sample.size() - 1 - tail];
  double sum = 0, squares = 0;
  for (const float value : sample) {
    const double above = static_cast<double>(std::clamp(value, low, high)) - low;
    sum += above;
    squares += above * above;
  }
  const double mean = sum / sample.size();
  return {low, high, static_cast<float>(low + mean),
          static_cast<float>(std::sqrt(std::max(squares / sample.size() - mean * mean, 0.0)))};
}

// nnU-Net's channel names double as the names of its normalisations.
bool names_fixed_values(const std::string& name) {
  constexpr std::string_view kWords = " ct cta cect ncct cbct hu nonorm rescale rgb ";
  return std::ranges::any_of(split(lower_case(name), "_-. "),
                             [&](const std::string& word) { return kWords.contains(" " + word + " "); });
}

struct CaseSample {
  std::vector<float> everywhere, under_mask;
};

CaseSample sample_case(const Case& scan_case, const std::string& channel, const LabelScheme& scheme) {
  CaseSample sample;
  if (!scan_case.images.contains(channel)) return sample;
  Findings reported_later;
  reported_later.attempt([&] {
    const ImageFile& file = scan_case.images.at(channel);
    const auto image = file.read();
    if (file.frame >= image->header().frames) return;
    const Volume<float> volume = image->read_frame(file.frame);
    sample.everywhere = even_sample(volume.voxels, 10000);
    const Mask mask = align_mask(read_mask(scan_case, scheme, reported_later), volume.grid, file.path);
    for (std::size_t i = 0; i < mask.voxels.size(); ++i) {
      if (is_foreground(mask.voxels[i])) sample.under_mask.push_back(volume.voxels[i]);
    }
    sample.under_mask = even_sample(sample.under_mask, 10000);
  });
  return sample;
}

}  // namespace

IntensityWindow own_window(const Volume<float>& image) {
  std::vector<float> sample = even_sample(image.voxels, 1 << 16);
  const IntensityWindow all = describe_sample(sample);
  constexpr float kDark = 0.02F, kLeastDeviation = 0.05F;  // of the range
  const auto [least, most] = std::ranges::minmax(image.voxels);
  const float range = all.high > all.low ? all.high - all.low : most - least;
  std::erase_if(sample, [&](float value) { return value < all.low + kDark * range; });
  const IntensityWindow bright = describe_sample(sample);
  return {least, most, bright.mean,
          std::max({bright.deviation, kLeastDeviation * range, std::numeric_limits<float>::min()})};
}

void apply_window(Volume<float>& image, const IntensityWindow& window) {
  for (float& value : image.voxels)
    value = (std::clamp(value, window.low, window.high) - window.mean) / window.deviation;
}

Channel plan_channel(const std::string& name, const std::vector<Case>& cases, const LabelScheme& scheme) {
  if (!names_fixed_values(name)) {
    // Air is -1000 Hounsfield units, and MRI has no negative values unless it was z-scored.
    constexpr float kAir = -900;
    const IntensityWindow first = describe_sample(sample_case(cases.at(0), name, scheme).everywhere);
    if (first.low > kAir || keyword(name).starts_with("zscore")) return {name, Normalisation::kPerImage};
  }
  std::vector<CaseSample> samples(std::min(cases.size(), kSampledCases));
  parallel_for(samples.size(), [&](int i) {
    samples[i] = sample_case(cases[i * cases.size() / samples.size()], name, scheme);
  });
  CaseSample all;
  for (const CaseSample& sample : samples) {
    all.everywhere.insert(all.everywhere.end(), sample.everywhere.begin(), sample.everywhere.end());
    all.under_mask.insert(all.under_mask.end(), sample.under_mask.begin(), sample.under_mask.end());
  }
  IntensityWindow window = describe_sample(all.under_mask.empty() ? all.everywhere : all.under_mask);
  // An organ of one even density must still stand out from what is clipped round it.
  window.deviation = std::max({window.deviation, 0.05F * describe_sample(all.everywhere).deviation, 1e-6F});
  window.low -= window.deviation;
  window.high += window.deviation;
  return {name, Normalisation::kFixed, window};
}

}  // namespace gyrus
