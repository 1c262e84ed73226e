#include "eval/scoring/lesions.h"

#include <algorithm>
#include <cmath>

#include "eval/scoring/components.h"
#include "eval/scoring/outlines.h"

namespace gyrus {
namespace {

using Point = std::array<double, 2>;
using Polygon = std::vector<Point>;

// No chord is longer than the diagonal of the box round the polygon.
double diagonal(const Polygon& polygon) {
  Chord box{polygon[0], polygon[0]};
  for (const Point& point : polygon) {
    for (int axis = 0; axis < 2; ++axis) {
      box.from[axis] = std::min(box.from[axis], point[axis]);
      box.to[axis] = std::max(box.to[axis], point[axis]);
    }
  }
  return box.length();
}

Chord longest_chord(const Polygon& polygon) {
  Chord longest;
  double most = 0;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const double dx = polygon[i][0] - polygon[j][0], dy = polygon[i][1] - polygon[j][1];
      if (dx * dx + dy * dy <= most) continue;
      most = dx * dx + dy * dy;
      longest = {polygon[j], polygon[i]};
    }
  }
  return longest;
}

// With t along the axis and s across it, the width changes linearly between corners. So the widest place is
// at the t of some corner.
Chord longest_chord_across(const Polygon& polygon, const Chord& axis) {
  const double ux = (axis.to[0] - axis.from[0]) / axis.length();
  const double uy = (axis.to[1] - axis.from[1]) / axis.length();
  Polygon turned;  // (t, s)
  for (const auto& [x, y] : polygon) turned.push_back({x * ux + y * uy, y * ux - x * uy});
  Chord widest;
  double most = 0;
  for (const Point& corner : turned) {
    const double t = corner[0];
    double low = corner[1], high = corner[1];
    Point from = turned.back();
    for (const Point& to : turned) {
      if (from[0] != to[0] && (from[0] - t) * (to[0] - t) <= 0) {
        const double s = std::lerp(from[1], to[1], (t - from[0]) / (to[0] - from[0]));
        low = std::min(low, s);
        high = std::max(high, s);
      }
      from = to;
    }
    if (high - low <= most) continue;
    most = high - low;
    widest = {{t * ux - low * uy, t * uy + low * ux}, {t * ux - high * uy, t * uy + high * ux}};
  }
  return widest;
}

}  // namespace

double Chord::length() const { return std::hypot(to[0] - from[0], to[1] - from[1]); }

std::vector<Lesion> measure_lesions(const RunMask& mask, const Grid& grid) {
  const Components components = label_components(mask);
  const Vector3 mm = grid.spacing();
  std::vector<Lesion> lesions(components.voxels.size());
  for (int z = 0; z < grid.size[2]; ++z) {
    for (const Outline& outline : trace_outlines(mask, z)) {
      const auto row = mask.row(outline.voxel[1], z);
      const VoxelRun& run = *std::ranges::upper_bound(row, outline.voxel[0], {}, &VoxelRun::end);
      Lesion& lesion = lesions[components.of_run[mask.index(run)]];
      Polygon polygon;
      for (const auto& [x, y] : outline.corners) polygon.push_back({x * mm[0] / 2, y * mm[1] / 2});
      const double to_beat = lesion.longest.length() - 1e-9;
      if (diagonal(polygon) < to_beat) continue;
      const Chord longest = longest_chord(polygon);
      if (longest.length() < to_beat) continue;
      const Lesion here{
          .slice = z, .longest = longest, .perpendicular = longest_chord_across(polygon, longest)};
      // Of slices with equally long diameters, the widest counts.
      if (longest.length() > to_beat + 2e-9 || here.product_mm2() > lesion.product_mm2()) lesion = here;
    }
  }
  for (std::size_t i = 0; i < lesions.size(); ++i)
    lesions[i].ml = static_cast<double>(components.voxels[i]) * grid.voxel_mm3() / 1000;
  std::ranges::stable_sort(lesions, std::greater(), &Lesion::product_mm2);
  return lesions;
}

}  // namespace gyrus
