#include "data/registration/survey.h"

#include <cmath>
#include <vector>

namespace gyrus::rigid {
namespace {

constexpr int kProbesPerAxis = 40;
constexpr std::size_t kFewestProbes = 16;  // that differ from the padding
constexpr double kSolidShare = 0.88;       // of what is not padding, which is anatomy in a stripped image
constexpr double kClipped = 0.005;         // the share of values past each end of the window

// Every n-th voxel along each axis.
Volume<float> thin_out(const Volume<float>& image) {
  Index3 n{};
  Grid grid;
  for (int a = 0; a < 3; ++a) {
    n[a] = std::max(image.grid.size[a] / kProbesPerAxis, 1);
    grid.size[a] = (image.grid.size[a] + n[a] - 1) / n[a];
  }
  grid.to_world = image.grid.to_world * Affine::scaling({1.0 * n[0], 1.0 * n[1], 1.0 * n[2]});
  Volume<float> probes(grid);
  float* probe = probes.voxels.data();
  for (int z = 0; z < grid.size[2]; ++z) {
    for (int y = 0; y < grid.size[1]; ++y) {
      for (int x = 0; x < grid.size[0]; ++x) *probe++ = image.at(x * n[0], y * n[1], z * n[2]);
    }
  }
  return probes;
}

float quantile(std::vector<float>& values, double share) {
  const auto nth = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

// The value that most of the corners share. It need not be the lowest: a standardised brain has 0 around it
// and negative values inside.
std::optional<float> padding_of(const Volume<float>& image) {
  const Index3& size = image.grid.size;
  std::array<float, 8> corners{};
  for (int i = 0; i < 8; ++i)
    corners[i] = image.at(i % 2 * (size[0] - 1), i / 2 % 2 * (size[1] - 1), i / 4 * (size[2] - 1));
  for (const float value : corners) {
    if (std::ranges::count(corners, value) > 4) return value;
  }
  return std::nullopt;
}

std::optional<Window> choose_window(std::vector<float> values, std::optional<float> padding) {
  if (padding) std::erase(values, *padding);
  if (values.size() < kFewestProbes) return std::nullopt;
  float low = quantile(values, kClipped);
  const float high = quantile(values, 1 - kClipped);
  // The darkest anatomy must differ from the padding.
  if (padding) low = *padding <= low ? *padding : low - std::max(high - low, *padding - high) / 4;
  if (!std::isnormal(high - low)) return std::nullopt;
  return Window{.low = low, .scale = 1 / (high - low), .fill = padding.value_or(low)};
}

double mean_above(const std::vector<float>& values, double floor) {
  double sum = 0, count = 0;
  for (const float value : values) {
    sum += value > floor ? value : 0;
    count += value > floor ? 1 : 0;
  }
  return sum / std::max(count, 1.0);
}

Extent extent_above(const Volume<float>& image, float threshold) {
  const Grid& grid = image.grid;
  Vector3 sum{};
  double squares = 0, count = 0;
  for (int z = 0; z < grid.size[2]; ++z) {
    for (int y = 0; y < grid.size[1]; ++y) {
      for (int x = 0; x < grid.size[0]; ++x) {
        if (image.at(x, y, z) <= threshold) continue;
        const Vector3 point = grid.to_world({1.0 * x, 1.0 * y, 1.0 * z});
        for (int a = 0; a < 3; ++a) {
          sum[a] += point[a];
          squares += point[a] * point[a];
        }
        ++count;
      }
    }
  }
  Extent extent{.volume = count * grid.voxel_mm3()};
  double variance = squares / count;  // E[p^2] - E[p]^2
  for (int a = 0; a < 3; ++a) {
    extent.centre[a] = sum[a] / count;
    variance -= extent.centre[a] * extent.centre[a];
  }
  extent.radius = std::sqrt(variance);
  return extent;
}

}  // namespace

std::optional<Survey> survey(const Volume<float>& image) {
  if (image.voxels.empty()) return std::nullopt;
  Volume<float> probes = thin_out(image);
  const std::optional<float> padding = padding_of(image);
  const std::optional<Window> window = choose_window(probes.voxels, padding);
  if (!window) return std::nullopt;
  for (float& value : probes.voxels) value = (*window)(value);
  // Air pulls the mean down, but the mean of what is above the mean is a typical tissue's value.
  const auto threshold = static_cast<float>(mean_above(probes.voxels, mean_above(probes.voxels, -1)) / 4);
  const Extent anatomy = extent_above(probes, threshold);
  if (!(anatomy.radius > 0)) return std::nullopt;
  const double unpadded =
      static_cast<double>(std::ranges::count_if(probes.voxels, [](float value) { return value > 0; })) *
      probes.grid.voxel_mm3();
  return Survey{.window = *window,
                .is_stripped = padding && anatomy.volume > kSolidShare * unpadded,
                .threshold = threshold,
                .anatomy = anatomy};
}

}  // namespace gyrus::rigid
