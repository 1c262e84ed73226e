#include "data/images/resample.h"

#include <algorithm>
#include <cmath>

namespace gyrus {
namespace {

constexpr double kRounding = 1e-4;  // of a voxel

Volume<float> resample_axis(const Volume<float>& input, int axis, const Grid& target) {
  Grid grid = input.grid;
  grid.size[axis] = target.size[axis];
  const std::vector<Taps> all_taps =
      resampling_taps(input.grid.size[axis], grid.size[axis], voxel_ratio(input.grid, target, axis));
  Volume<float> output(grid);

  // The volume as (outer, axis, inner).
  const std::int64_t inner = std::array<std::int64_t, 3>{1, grid.offset(0, 1, 0), grid.offset(0, 0, 1)}[axis];
  const std::int64_t block = inner * input.grid.size[axis];
  float* to = output.voxels.data();
  for (std::int64_t start = 0; start < input.grid.voxel_count(); start += block) {
    for (const Taps& taps : all_taps) {
      const float* from = &input.voxels[start + taps.first * inner];
      if (axis == 0) {
        float sum = 0;
        for (const float weight : taps.weights) sum += weight * *from++;
        *to++ = sum;
        continue;
      }
      for (const float weight : taps.weights) {
#pragma omp simd
        for (std::int64_t i = 0; i < inner; ++i) to[i] += weight * from[i];
        from += inner;
      }
      to += inner;
    }
  }
  return output;
}

}  // namespace

std::vector<Taps> resampling_taps(int inputs, int outputs, double ratio) {
  std::vector<Taps> all_taps(outputs);
  for (int i = 0; i < outputs; ++i) {
    Taps& taps = all_taps[i];
    if (ratio >= 1) {
      const double begin = i * ratio;
      const double end = std::min<double>(begin + ratio, inputs);
      taps.first = std::min(static_cast<int>(begin + kRounding), inputs - 1);
      for (int j = taps.first; j < end - kRounding; ++j) {
        taps.weights.push_back((std::min(end, j + 1.0) - std::max<double>(begin, j)) / ratio);
      }
    } else {
      const double centre = std::clamp((i + 0.5) * ratio - 0.5, 0.0, inputs - 1.0);
      taps.first = static_cast<int>(centre + kRounding);
      const auto beyond = static_cast<float>(centre - taps.first);
      taps.weights = beyond < kRounding ? std::vector<float>{1} : std::vector{1 - beyond, beyond};
    }
  }
  return all_taps;
}

Grid scaled_grid(const Grid& grid, const Vector3& ratios) {
  Grid scaled;
  Vector3 first_centre{};
  for (int a = 0; a < 3; ++a) {
    scaled.size[a] = std::max(1, static_cast<int>(std::ceil(grid.size[a] / ratios[a] - 10 * kRounding)));
    first_centre[a] = (ratios[a] - 1) / 2;
  }
  scaled.to_world = grid.to_world * Affine::scaling(ratios, first_centre);
  return scaled;
}

Volume<float> resample(Volume<float> volume, const Grid& grid) {
  // The slow pass, along x, runs where the volume is smallest.
  const bool shrinks = grid.voxel_count() < volume.grid.voxel_count();
  for (const int axis : shrinks ? Index3{2, 1, 0} : Index3{0, 1, 2}) {
    if (voxel_ratio(volume.grid, grid, axis) != 1) volume = resample_axis(volume, axis, grid);
  }
  volume.grid = grid;
  return volume;
}

double voxel_ratio(const Grid& from, const Grid& to, int axis) {
  const double ratio = to.spacing()[axis] / from.spacing()[axis];
  return std::abs(ratio - 1) < 1e-9 ? 1 : ratio;
}

}  // namespace gyrus
