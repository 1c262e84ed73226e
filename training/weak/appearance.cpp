#include "training/weak/appearance.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "training/weak/smoothing.h"

namespace gyrus {
namespace {

// A histogram has this many bins for each of the first channels, over these z-scores.
constexpr int kBins = 16, kMostChannels = 4;
constexpr float kDarkest = -3, kBrightest = 6;
constexpr float kRarest = 1e-5F;

}  // namespace

Appearance::Appearance(const Scan& scan)
    : scan_(scan),
      tumour_(static_cast<std::size_t>(std::pow(kBins, std::min(scan.channels, kMostChannels)))),
      healthy_(tumour_) {}

std::vector<float> Appearance::evidence() && {
  for (std::vector<float>* histogram : {&tumour_, &healthy_}) {
    for (std::int64_t stride = 1; stride < std::ssize(*histogram); stride *= kBins)
      blur_along(*histogram, kBins, stride);
    const auto total = static_cast<float>(std::accumulate(histogram->begin(), histogram->end(), 1e-9));
    for (float& count : *histogram) count = std::log(count / total + kRarest);
  }
  std::vector<float> ratios(scan_.labels.size());
  for (std::int64_t voxel = 0; voxel < std::ssize(ratios); ++voxel) {
    if (!is_inside(scan_.labels[voxel])) continue;
    const std::size_t bin = bin_of(voxel);
    ratios[voxel] = tumour_[bin] - healthy_[bin];
  }
  return blurred(std::move(ratios), scan_);
}

std::size_t Appearance::bin_of(std::int64_t voxel) const {
  std::size_t bin = 0;
  for (int channel = 0; channel < std::min(scan_.channels, kMostChannels); ++channel) {
    const float z_score = static_cast<float>(scan_.voxels[voxel * scan_.channels + channel]) * kVoxelUnit;
    bin = bin * kBins +
          std::clamp(static_cast<int>((z_score - kDarkest) / (kBrightest - kDarkest) * kBins), 0, kBins - 1);
  }
  return bin;
}

}  // namespace gyrus
