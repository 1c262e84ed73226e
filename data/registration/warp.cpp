#include "data/registration/warp.h"

#include <algorithm>
#include <cmath>

#include "data/images/resample.h"
#include "data/parallel.h"

namespace gyrus {
namespace {

bool lies_within(const Vector3& place, const Index3& size) {
  const auto along = [&](int a) { return place[a] >= -0.5 && place[a] < size[a] - 0.5; };
  return along(0) && along(1) && along(2);
}

// Fills `grid` with sample(place), where the place is in the volume's voxels and lies within half a voxel of
// it.
template <class T, class Sample>
Volume<T> warp(const Grid& from, const Affine& to_volume, const Grid& grid, const Sample& sample) {
  const Affine to_index = from.to_world.inverse() * to_volume * grid.to_world;
  const Vector3 step{to_index.rows[0][0], to_index.rows[1][0], to_index.rows[2][0]};
  Volume<T> warped(grid);
  parallel_for(grid.size[2], [&](int z) {
    for (int y = 0; y < grid.size[1]; ++y) {
      const Vector3 start = to_index({0, 1.0 * y, 1.0 * z});
      T* const row = &warped.at(0, y, z);
      const auto place = [&](int x) {
        return Vector3{start[0] + x * step[0], start[1] + x * step[1], start[2] + x * step[2]};
      };
      // A line enters and leaves a box once, so only the ends of the row need the test.
      int begin = 0, end = grid.size[0];
      while (begin < end && !lies_within(place(begin), from.size)) ++begin;
      while (begin < end && !lies_within(place(end - 1), from.size)) --end;
      for (int x = begin; x < end; ++x) row[x] = sample(place(x));
    }
  });
  return warped;
}

[[gnu::always_inline]] inline float interpolate(const Volume<float>& volume, const Vector3& place) {
  Index3 low{}, high{};
  std::array<float, 3> share{};  // of the higher voxel
#pragma GCC unroll 3
  for (int a = 0; a < 3; ++a) {
    const double along = std::max(place[a], 0.0);
    low[a] = static_cast<int>(along);
    high[a] = std::min(low[a] + 1, volume.grid.size[a] - 1);
    share[a] = static_cast<float>(along - low[a]);
  }
  const auto mix = [](float a, float b, float of_b) { return a + (b - a) * of_b; };
  const auto in_row = [&](int y, int z) {
    return mix(volume.at(low[0], y, z), volume.at(high[0], y, z), share[0]);
  };
  const auto in_slice = [&](int z) { return mix(in_row(low[1], z), in_row(high[1], z), share[1]); };
  return mix(in_slice(low[2]), in_slice(high[2]), share[2]);
}

// For each axis of `from`, how many of its voxels lie side by side in one of `grid`: a whole number.
Vector3 voxels_to_average(const Grid& from, const Grid& grid) {
  const Affine to_index = from.to_world.inverse() * grid.to_world;
  Vector3 counts{};
  for (int a = 0; a < 3; ++a) {
    const auto& steps = to_index.rows[a];
    const double longest = std::max({std::abs(steps[0]), std::abs(steps[1]), std::abs(steps[2])});
    counts[a] = std::max(std::floor(longest + 0.05), 1.0);
  }
  return counts;
}

}  // namespace

Volume<float> warp_image(const Volume<float>& volume, const Affine& to_volume, const Grid& grid) {
  const Vector3 counts = voxels_to_average(volume.grid, grid);
  const bool is_finer = std::ranges::max(counts) > 1;
  const Volume<float> averaged =
      is_finer ? resample(volume, scaled_grid(volume.grid, counts)) : Volume<float>();
  const Volume<float>& source = is_finer ? averaged : volume;
  return warp<float>(source.grid, to_volume, grid,
                     [&](const Vector3& place) { return interpolate(source, place); });
}

Volume<std::uint8_t> warp_labels(const Volume<std::uint8_t>& volume, const Affine& to_volume,
                                 const Grid& grid) {
  return warp<std::uint8_t>(volume.grid, to_volume, grid, [&](const Vector3& place) {
    const auto nearest = [&](int a) {
      return std::min(static_cast<int>(std::floor(place[a] + 0.5)), volume.grid.size[a] - 1);
    };
    return volume.at(nearest(0), nearest(1), nearest(2));
  });
}

}  // namespace gyrus
