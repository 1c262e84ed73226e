#include "data/preparation/normaliser.h"

#include <algorithm>
#include <cmath>

#include "base/voxel_encoding.h"

namespace gyrus {
namespace {

constexpr double kRimMm = 4;

// Those of every `stride` voxels that are not zero, and have no zero at `reach` voxels along any axis.
std::vector<float> sample_voxels(const Volume<float>& image, std::int64_t stride, const Index3& reach) {
  const Grid& grid = image.grid;
  const std::array steps{grid.offset(reach[0], 0, 0), grid.offset(0, reach[1], 0),
                         grid.offset(0, 0, reach[2])};
  constexpr int kAhead = 32;  // samples
  const std::int64_t last = grid.voxel_count() - 1;
  std::vector<float> sample;
  sample.reserve(last / stride + 1);
  Index3 at{};
  for (std::int64_t i = 0; i <= last; i += stride, at[0] += static_cast<int>(stride)) {
    for (; at[0] >= grid.size[0]; at[0] -= grid.size[0]) {
      if (++at[1] == grid.size[1]) at = {at[0], 0, at[2] + 1};
    }
    // Each sample lies in a new cache line, and the farthest neighbour is the first to touch it.
    __builtin_prefetch(&image.voxels[std::min(i + steps[2] + kAhead * stride, last)]);
    bool counts = image.voxels[i] != 0;
    for (int a = 0; a < 3 && counts; ++a) {
      counts = at[a] >= reach[a] && at[a] + reach[a] < grid.size[a] && image.voxels[i - steps[a]] != 0 &&
               image.voxels[i + steps[a]] != 0;
    }
    if (counts) sample.push_back(image.voxels[i]);
  }
  return sample;
}

std::vector<float> even_sample(const Volume<float>& image, Normalisation normalisation) {
  constexpr std::size_t kEnough = 1000;
  const std::int64_t stride = (image.grid.voxel_count() >> 17) | 1;
  if (normalisation == Normalisation::kInterior) {
    Index3 reach{};
    for (int a = 0; a < 3; ++a)
      reach[a] = static_cast<int>(std::ceil(kRimMm / image.grid.spacing()[a] - 0.2));
    if (auto sample = sample_voxels(image, stride, reach); sample.size() > kEnough) return sample;
  }
  std::vector<float> sample = sample_voxels(image, stride, {});
  return sample.size() > kEnough ? sample : sample_voxels(image, 1, {});
}

}  // namespace

Normaliser fit_normaliser(const Volume<float>& image, Normalisation normalisation) {
  std::vector<float> sample = even_sample(image, normalisation);
  if (sample.empty()) return {};
  const std::size_t tail = sample.size() / 200;
  std::ranges::nth_element(sample, sample.begin() + tail);
  const float low = sample[tail];
  std::ranges::nth_element(sample, sample.end() - 1 - tail);
  const float high = sample[sample.size() - 1 - tail];
  double sum = 0;
  double squares = 0;
  for (const float value : sample) {
    const double above = std::clamp(value, low, high) - low;
    sum += above;
    squares += above * above;
  }
  const double mean = sum / sample.size();
  const double deviation = std::sqrt(std::max(squares / sample.size() - mean * mean, 0.0));
  return {static_cast<float>(low + mean),
          deviation > 1e-30 ? static_cast<float>(1 / (deviation * kVoxelUnit)) : 0};
}

}  // namespace gyrus
