#pragma once

#include <algorithm>
#include <array>

#include "data/images/volume.h"

namespace gyrus::rigid {

using Point = std::array<float, 3>;

// An image's value at a point, and its change per mm along x, y and z.
struct Reading {
  float value = 0;
  Point slope{};
};

// Reads an image between its voxels, linearly. Past its edge the last voxels go on.
class Interpolator {
 public:
  // `to_image` takes the points that will be asked for to the image's world. Slopes are along their axes.
  Interpolator(const Volume<float>& image, const Affine& to_image) : voxels_(image.voxels.data()) {
    const Affine to_index = image.grid.to_world.inverse() * to_image;
    std::int64_t stride = 1;
    for (int a = 0; a < 3; ++a) {
      const int size = image.grid.size[a];
      for (int b = 0; b < 4; ++b) to_index_[a][b] = static_cast<float>(to_index.rows[a][b]);
      last_[a] = static_cast<float>(size - 1);
      last_cell_[a] = std::max(size - 2, 0);
      strides_[a] = size > 1 ? stride : 0;
      stride *= size;
    }
  }

  // Whether the point is between the centres of the image's outer voxels, or within a single slice.
  bool covers(const Point& point) const {
    for (int a = 0; a < 3; ++a) {
      const float along = index(point, a), margin = strides_[a] == 0 ? 0.5F : 0;
      if (!(along >= -margin && along <= last_[a] + margin)) return false;
    }
    return true;
  }

  [[gnu::always_inline]] Reading operator()(const Point& point) const {
    const float* v = voxels_;
    Point t{};       // the share of the higher voxel
    Point inside{};  // 0 past the edge, where nothing changes
#pragma GCC unroll 3
    for (int a = 0; a < 3; ++a) {
      const float along = index(point, a);
      const float held = std::min(std::max(along, 0.0F), last_[a]);
      const int low = std::min(static_cast<int>(held), last_cell_[a]);
      t[a] = held - static_cast<float>(low);
      inside[a] = held == along ? 1 : 0;
      v += low * strides_[a];
    }
    const auto mix = [](float a, float b, float of_b) { return a + (b - a) * of_b; };
    const auto [x, y, z] = strides_;
    // The cell's four edges along x: how much each rises, and its value at the point.
    const float d0 = v[x] - v[0], d1 = v[y + x] - v[y], d2 = v[z + x] - v[z], d3 = v[z + y + x] - v[z + y];
    const float e0 = v[0] + t[0] * d0, e1 = v[y] + t[0] * d1, e2 = v[z] + t[0] * d2,
                e3 = v[z + y] + t[0] * d3;
    const float below = mix(e0, e1, t[1]), above = mix(e2, e3, t[1]);
    const float dx = inside[0] * mix(mix(d0, d1, t[1]), mix(d2, d3, t[1]), t[2]);
    const float dy = inside[1] * mix(e1 - e0, e3 - e2, t[2]);
    const float dz = inside[2] * (above - below);
    const auto slope = [&](int b) {
      return dx * to_index_[0][b] + dy * to_index_[1][b] + dz * to_index_[2][b];
    };
    return {mix(below, above, t[2]), {slope(0), slope(1), slope(2)}};
  }

 private:
  float index(const Point& point, int axis) const {
    const auto& row = to_index_[axis];
    return row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3];
  }

  const float* voxels_;
  std::array<std::array<float, 4>, 3> to_index_{};
  Point last_{};
  Index3 last_cell_{};
  std::array<std::int64_t, 3> strides_{};
};

}  // namespace gyrus::rigid
