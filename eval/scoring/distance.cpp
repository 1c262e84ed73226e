#include "eval/scoring/distance.h"

#include <algorithm>
#include <cmath>
#include <limits>

// A separable distance transform (Felzenszwalb and Huttenlocher 2012), evaluated only where it is asked for.
// It sweeps along x one plane at a time: each row of the target gives its distance along x, each slice of
// rows gives a lower envelope of parabolas along y, and each voxel takes its minimum over the slices.
namespace gyrus {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double square(double value) { return value * value; }

struct Row {
  double y;                        // mm
  std::span<const VoxelRun> runs;  // less those that the sweep has left behind

  // In voxels. `x` must not decrease between calls.
  int gap_at(int x) {
    while (runs.size() > 1 && runs[1].begin <= x) runs = runs.subspan(1);
    const int gap = std::max({runs[0].begin - x, x - (runs[0].end - 1), 0});
    return runs.size() > 1 ? std::min(gap, runs[1].begin - x) : gap;
  }
};

// The minimum of parabolas height + (y - centre)^2 that are added in the order of their centres.
class LowerEnvelope {
 public:
  void clear() {
    parabolas_.clear();
    current_ = 0;
  }

  void add(double centre, double height) {
    double start = -kInfinity;
    for (; !parabolas_.empty(); parabolas_.pop_back()) {
      const Parabola& last = parabolas_.back();
      start = ((height - last.height) / (centre - last.centre) + centre + last.centre) / 2;
      if (start > last.start) break;
    }
    parabolas_.push_back({centre, height, start});
  }

  // `y` must not decrease between calls.
  double at(double y) {
    while (current_ + 1 < parabolas_.size() && parabolas_[current_ + 1].start < y) ++current_;
    return parabolas_[current_].height + square(y - parabolas_[current_].centre);
  }

 private:
  struct Parabola {
    double centre;
    double height;
    double start;  // where it becomes the lowest
  };
  std::vector<Parabola> parabolas_;
  std::size_t current_ = 0;
};

struct Point {
  int y;
  int z;
};

}  // namespace

std::vector<double> nearest_distances(const RunMask& from, const RunMask& to, const Vector3& spacing) {
  std::vector<std::vector<Row>> slices;
  std::vector<double> slice_z;  // mm
  int last_z = -1;
  to.for_each_row([&](int y, int z, std::span<const VoxelRun> runs) {
    if (last_z != z) {
      last_z = z;
      slices.emplace_back();
      slice_z.push_back(z * spacing[2]);
    }
    slices.back().push_back({y * spacing[1], runs});
  });

  std::vector<std::vector<Point>> planes(from.size()[0]);  // by x, each in the order of y
  for (int y = 0; y < from.size()[1]; ++y) {
    for (int z = 0; z < from.size()[2]; ++z) {
      for (const VoxelRun& run : from.row(y, z)) {
        for (int x = run.begin; x < run.end; ++x) planes[x].push_back({y, z});
      }
    }
  }

  const std::size_t depth = slices.size();
  std::vector<double> in_slice(from.size()[1] * depth);  // (y, slice): squared distance within that slice
  std::vector<double> distances;
  LowerEnvelope envelope;
  for (int x = 0; x < from.size()[0]; ++x) {
    if (planes[x].empty()) continue;
    for (std::size_t slice = 0; slice < depth; ++slice) {
      envelope.clear();
      for (Row& row : slices[slice]) envelope.add(row.y, square(row.gap_at(x) * spacing[0]));
      for (int y = planes[x].front().y; y <= planes[x].back().y; ++y) {
        in_slice[y * depth + slice] = envelope.at(y * spacing[1]);
      }
    }
    for (const Point& point : planes[x]) {
      const double* column = &in_slice[point.y * depth];
      const double z = point.z * spacing[2];
      double nearest = kInfinity;
#pragma omp simd reduction(min : nearest)
      for (std::size_t slice = 0; slice < depth; ++slice) {
        const double candidate = column[slice] + square(z - slice_z[slice]);
        nearest = candidate < nearest ? candidate : nearest;
      }
      distances.push_back(std::sqrt(nearest));
    }
  }
  return distances;
}

}  // namespace gyrus
