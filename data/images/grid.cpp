#include "data/images/grid.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gyrus {
namespace {

// In voxels, anywhere in the grid. Rounded affines stay well inside it, and a half-voxel shift does not.
constexpr double kCoincidence = 0.1;

double cofactor(const Affine& map, int row, int column) {
  const auto at = [&](int r, int c) { return map.rows[(row + r) % 3][(column + c) % 3]; };
  return at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1);
}

// The voxel axis that lies nearest to each world axis.
Index3 nearest_axes(const Grid& grid) {
  const Vector3 spacing = grid.spacing();
  Index3 axes{0, 1, 2};
  Index3 best = axes;
  double best_fit = 0;
  do {
    double fit = 0;
    for (int world = 0; world < 3; ++world) {
      fit += std::abs(grid.to_world.rows[world][axes[world]]) / spacing[axes[world]];
    }
    if (fit > best_fit) {
      best_fit = fit;
      best = axes;
    }
  } while (std::ranges::next_permutation(axes).found);
  return best;
}

}  // namespace

Affine Affine::scaling(const Vector3& scale, const Vector3& shift) {
  return {{{{scale[0], 0, 0, shift[0]}, {0, scale[1], 0, shift[1]}, {0, 0, scale[2], shift[2]}}}};
}

Vector3 Affine::operator()(const Vector3& point) const {
  Vector3 mapped{};
  for (int r = 0; r < 3; ++r) {
    mapped[r] = rows[r][0] * point[0] + rows[r][1] * point[1] + rows[r][2] * point[2] + rows[r][3];
  }
  return mapped;
}

Affine Affine::operator*(const Affine& first) const {
  Affine product;
  for (int r = 0; r < 3; ++r) {
    for (int c = 0; c < 4; ++c) {
      product.rows[r][c] = c == 3 ? rows[r][3] : 0;
      for (int k = 0; k < 3; ++k) product.rows[r][c] += rows[r][k] * first.rows[k][c];
    }
  }
  return product;
}

double Affine::determinant() const {
  double sum = 0;
  for (int c = 0; c < 3; ++c) sum += rows[0][c] * cofactor(*this, 0, c);
  return sum;
}

Affine Affine::inverse() const {
  Affine linear;
  for (int r = 0; r < 3; ++r) {
    for (int c = 0; c < 3; ++c) linear.rows[r][c] = cofactor(*this, c, r) / determinant();
  }
  return linear * scaling({1, 1, 1}, {-rows[0][3], -rows[1][3], -rows[2][3]});
}

Box Box::within(const Index3& size) const { return within(Box{{}, size}); }

Box Box::within(const Box& other) const {
  Box part;
  for (int a = 0; a < 3; ++a) {
    part.begin[a] = std::max(begin[a], other.begin[a]);
    part.end[a] = std::min(end[a], other.end[a]);
  }
  return part;
}

void Box::include(const Box& other) {
  if (other.empty()) return;
  if (empty()) *this = other;
  for (int a = 0; a < 3; ++a) {
    begin[a] = std::min(begin[a], other.begin[a]);
    end[a] = std::max(end[a], other.end[a]);
  }
}

Vector3 Grid::spacing() const {
  const auto& rows = to_world.rows;
  Vector3 lengths{};
  for (int a = 0; a < 3; ++a) lengths[a] = std::hypot(rows[0][a], rows[1][a], rows[2][a]);
  return lengths;
}

double Grid::voxel_mm3() const { return std::abs(to_world.determinant()); }

Grid Grid::cropped(const Box& box) const {
  const Vector3 corner{1.0 * box.begin[0], 1.0 * box.begin[1], 1.0 * box.begin[2]};
  return {box.size(), to_world * Affine::scaling({1, 1, 1}, corner)};
}

Grid Grid::in_ras_order() const {
  const Index3 axes = nearest_axes(*this);
  Grid ras;
  AxisMap to_own{axes};
  for (int world = 0; world < 3; ++world) {
    const bool flipped = to_world.rows[world][axes[world]] < 0;
    ras.size[world] = size[axes[world]];
    to_own.step[world] = flipped ? -1 : 1;
    to_own.start[world] = flipped ? ras.size[world] - 1 : 0;
  }
  ras.to_world = to_world * to_own.affine();
  return ras;
}

std::string Grid::axis_codes() const {
  const Index3 axes = nearest_axes(*this);
  std::string codes(3, ' ');
  for (int world = 0; world < 3; ++world) {
    codes[axes[world]] = (to_world.rows[world][axes[world]] < 0 ? "LPI" : "RAS")[world];
  }
  return codes;
}

std::string Grid::describe() const {
  const Vector3 mm = spacing();
  const Vector3 first = to_world({0, 0, 0});
  return fmt::format("{}x{}x{} voxels of {:.4g}x{:.4g}x{:.4g} mm, {}, first at ({:.5g}, {:.5g}, {:.5g})",
                     size[0], size[1], size[2], mm[0], mm[1], mm[2], axis_codes(), first[0], first[1],
                     first[2]);
}

Box AxisMap::operator()(const Box& box) const {
  Box mapped;
  for (int a = 0; a < 3; ++a) {
    mapped.begin[axis[a]] = step[a] > 0 ? start[a] + box.begin[a] : start[a] - box.end[a] + 1;
    mapped.end[axis[a]] = mapped.begin[axis[a]] + box.size()[a];
  }
  return mapped;
}

AxisMap::Strides AxisMap::inverse_strides(const Grid& first) const {
  const std::array own{first.offset(1, 0, 0), first.offset(0, 1, 0), first.offset(0, 0, 1)};
  Strides strides;
  for (int a = 0; a < 3; ++a) {
    strides.steps[axis[a]] = step[a] * own[a];
    strides.origin -= start[a] * strides.steps[axis[a]];
  }
  return strides;
}

Affine AxisMap::affine() const {
  Affine map = Affine::scaling({0, 0, 0});
  for (int a = 0; a < 3; ++a) {
    map.rows[axis[a]][a] = step[a];
    map.rows[axis[a]][3] = start[a];
  }
  return map;
}

std::optional<AxisMap> match_voxels(const Grid& from, const Grid& to) {
  const Affine exact = to.to_world.inverse() * from.to_world;
  AxisMap map;
  for (int target = 0; target < 3; ++target) {
    const auto& row = exact.rows[target];
    const auto magnitude = [](double value) { return std::abs(value); };
    const int a = std::ranges::max_element(row.begin(), row.begin() + 3, {}, magnitude) - row.begin();
    const int step = row[a] < 0 ? -1 : 1;
    const double start = std::round(row[3]);
    double worst = std::abs(row[3] - start);
    for (int b = 0; b < 3; ++b) worst += std::abs(row[b] - (b == a ? step : 0)) * from.size[b];

    const double last = start + step * (from.size[a] - 1);
    const bool overlaps = std::max(start, last) >= 0 && std::min(start, last) < to.size[target];
    if (!(worst <= kCoincidence) || !overlaps || map.step[a] != 0) return std::nullopt;
    map.axis[a] = target;
    map.step[a] = step;
    map.start[a] = static_cast<int>(start);
  }
  return map;
}

}  // namespace gyrus
