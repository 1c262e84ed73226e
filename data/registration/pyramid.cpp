#include "data/registration/pyramid.h"

#include <cmath>

#include "data/parallel.h"
#include "data/wide_vectors.h"

namespace gyrus::rigid {
namespace {

constexpr int kFewestVoxels = 8;  // along an axis, so that a thin slab keeps its depth

GYRUS_WIDE_VECTORS void add_row(const float* row, int count, Window window, float* sums) {
#pragma omp simd
  for (int i = 0; i < count; ++i) sums[i] += window(row[i]);
}

GYRUS_WIDE_VECTORS void blend(const float* before, const float* own, const float* after, float weight,
                              std::int64_t count, float* blended) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) blended[i] = own[i] + weight * (before[i] + after[i] - 2 * own[i]);
}

// Averages blocks of whole voxels. Those left over at the far ends are dropped.
Volume<float> shrink(const Volume<float>& image, const Window& window, double resolution) {
  Index3 n{};
  Vector3 scale{}, first{};
  Grid grid;
  for (int a = 0; a < 3; ++a) {
    const int wanted = static_cast<int>(resolution / image.grid.spacing()[a] + 0.4);
    n[a] = std::max(std::min(wanted, image.grid.size[a] / kFewestVoxels), 1);
    grid.size[a] = image.grid.size[a] / n[a];
    scale[a] = n[a];
    first[a] = (n[a] - 1) / 2.0;
  }
  grid.to_world = image.grid.to_world * Affine::scaling(scale, first);
  Volume<float> shrunk(grid);
  const float share = 1.0F / static_cast<float>(n[0] * n[1] * n[2]);
  parallel_for(grid.size[2], [&](int z) {
    std::vector<float> sums(image.grid.size[0]);
    for (int y = 0; y < grid.size[1]; ++y) {
      std::ranges::fill(sums, 0.0F);
      for (int k = 0; k < n[2]; ++k) {
        for (int j = 0; j < n[1]; ++j)
          add_row(&image.at(0, y * n[1] + j, z * n[2] + k), image.grid.size[0], window, sums.data());
      }
      float* const row = &shrunk.at(0, y, z);
      for (int i = 0; i < n[0]; ++i) {
        for (int x = 0; x < grid.size[0]; ++x) row[x] += share * sums[x * n[0] + i];
      }
    }
  });
  return shrunk;
}

// Filters each axis with (w, 1 - 2w, w), whose variance is 2w voxels squared. Thick slices are blurred
// already, and get a small w. The voxels at the ends are repeated.
void blur(Volume<float>& image, double resolution) {
  std::vector<float> blurred(image.voxels.size());
  std::int64_t stride = 1;
  for (int a = 0; a < 3; ++a) {
    const auto weight =
        static_cast<float>(std::min(std::pow(resolution / image.grid.spacing()[a], 2) / 4, 0.3));
    const std::int64_t block = stride * image.grid.size[a];
    const std::int64_t last = block - stride;
    if (last == 0) continue;
    for (std::int64_t start = 0; start < image.grid.voxel_count(); start += block) {
      const float* const from = &image.voxels[start];
      float* const to = &blurred[start];
      blend(from, from, from + stride, weight, stride, to);
      blend(from, from + stride, from + 2 * stride, weight, last - stride, to + stride);
      blend(from + last - stride, from + last, from + last, weight, stride, to + last);
    }
    image.voxels.swap(blurred);
    stride = block;
  }
}

}  // namespace

std::vector<Volume<float>> build_pyramid(const Volume<float>& image, const Window& window,
                                         std::span<const double> resolutions) {
  std::vector<Volume<float>> levels;
  for (const double resolution : resolutions) {
    Volume<float> level =
        levels.empty() ? shrink(image, window, resolution) : shrink(levels.back(), Window{}, resolution);
    blur(level, resolution);
    levels.push_back(std::move(level));
  }
  return levels;
}

}  // namespace gyrus::rigid
