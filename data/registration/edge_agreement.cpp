#include "data/registration/edge_agreement.h"

#include <cmath>

namespace gyrus::rigid {
namespace {

constexpr std::size_t kPoints = 3000;
constexpr double kLeastSpan = 1 / 36.0;  // of the anatomy's radius: finer detail is mostly noise
constexpr double kShiftSpans = 4;

// The middle one of a voxel's three sides, which leaves out the thickness of thick slices.
double voxel_width(const Grid& grid) {
  Vector3 sides = grid.spacing();
  std::ranges::sort(sides);
  return sides[1];
}

// Differences over the same span in both images, so that they see the same detail.
Point gradient(const Interpolator& read, const Point& point, float span) {
  Point differences{};
  for (int a = 0; a < 3; ++a) {
    Point ahead = point, behind = point;
    ahead[a] += span;
    behind[a] -= span;
    differences[a] = read(ahead).value - read(behind).value;
  }
  return differences;
}

double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

}  // namespace

double edge_agreement(const Pair& pair, const Affine& to_target) {
  const Level& level = pair.levels.front();
  const auto span = static_cast<float>(std::max(
      {voxel_width(level.source.grid), voxel_width(level.target.grid), kLeastSpan * pair.source.radius}));
  const Interpolator source(level.source, {});
  std::vector<std::pair<Point, Point>> edges;  // where, and the source's gradient there
  for (std::size_t i = 0; i < level.samples.size(); i += level.samples.size() / kPoints + 1)
    edges.emplace_back(level.samples[i].point, gradient(source, level.samples[i].point, span));

  const auto parallelism = [&](const Step& shift) {
    const Interpolator target(level.target, to_target * motion_of(shift, pair.source));
    double count = 0, weights = 0, sum = 0;
    for (const auto& [point, own] : edges) {
      if (!target.covers(point)) continue;
      const Point other = gradient(target, point, span);
      const double squares = dot(own, own) * dot(other, other);
      if (squares < 1e-20) continue;  // flat but for rounding
      // Strong edges count for more, but not for so much that the outline alone decides.
      const double weight = std::sqrt(std::sqrt(squares));
      sum += weight * dot(own, other) * dot(own, other) / squares;
      weights += weight;
      ++count;
    }
    // By chance the mean is 1/3. A hundred such points are added, so that a few lucky ones cannot pass.
    return count == 0 ? 1 / 3.0 : (count * sum / weights + 100 / 3.0) / (count + 100);
  };
  double shifted = 0;
  for (int i = 0; i < 6; ++i) {
    Step shift{};
    shift[i / 2] = (i % 2 == 0 ? 1 : -1) * kShiftSpans * span;
    shifted += parallelism(shift) / 6;
  }
  return (parallelism({}) - shifted) / (1 - shifted);
}

}  // namespace gyrus::rigid
