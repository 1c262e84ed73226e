#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace gyrus {

using Index3 = std::array<int, 3>;
using Vector3 = std::array<double, 3>;

// A linear map and a shift: the top three rows of a 4x4 matrix.
struct Affine {
  std::array<std::array<double, 4>, 3> rows{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};

  static Affine scaling(const Vector3& scale, const Vector3& shift = {});
  Vector3 operator()(const Vector3& point) const;
  // Applies `first`, then this.
  Affine operator*(const Affine& first) const;
  Affine inverse() const;
  double determinant() const;
};

// The voxels from `begin` up to, but without, `end`.
struct Box {
  Index3 begin{};
  Index3 end{};

  Index3 size() const { return {end[0] - begin[0], end[1] - begin[1], end[2] - begin[2]}; }
  bool empty() const { return end[0] <= begin[0] || end[1] <= begin[1] || end[2] <= begin[2]; }
  // The part that lies on a grid of that size.
  Box within(const Index3& size) const;
  Box within(const Box& other) const;
  // Grows to hold `other` too.
  void include(const Box& other);
};

// Where voxels lie. Axis 0 (x) varies fastest in memory, as in a NIfTI file.
struct Grid {
  Index3 size{};
  Affine to_world;  // from a voxel's index to its centre, in mm towards right, anterior and superior (RAS)

  std::int64_t voxel_count() const { return std::int64_t{size[0]} * size[1] * size[2]; }
  std::int64_t offset(int x, int y, int z) const { return (std::int64_t{z} * size[1] + y) * size[0] + x; }
  Vector3 spacing() const;  // mm
  double voxel_mm3() const;
  Grid cropped(const Box& box) const;
  // The same voxels, with the axes permuted and flipped to lie nearest to RAS.
  Grid in_ras_order() const;
  // Where each axis points, such as "LPS".
  std::string axis_codes() const;
  // Such as "240x240x155 voxels of 1x1x1 mm, LPS, first at (0, 239, 0)".
  std::string describe() const;
};

// How to find a voxel of one grid in another: index[a] becomes start[a] + step[a] * index[a] on axis[a].
struct AxisMap {
  Index3 axis{};
  Index3 step{};  // 1 or -1
  Index3 start{};

  // Voxel (x, y, z) of the second grid is at origin + x * steps[0] + y * steps[1] + z * steps[2] in the
  // first.
  struct Strides {
    std::int64_t origin = 0;
    std::array<std::int64_t, 3> steps{};
  };

  Box operator()(const Box& box) const;
  Strides inverse_strides(const Grid& first) const;
  Affine affine() const;
};

// The map between grids that differ only by axis order, direction, extent and rounding. Nothing if their
// voxels do not coincide in space, or if they do not overlap.
std::optional<AxisMap> match_voxels(const Grid& from, const Grid& to);

}  // namespace gyrus
