#include "eval/scoring/outlines.h"

#include <algorithm>

namespace gyrus {
namespace {

using Point = std::array<int, 2>;

constexpr std::uint8_t kInMask = 1, kTopIsTraced = 2;
// With y downwards, each heading is a right turn from the one before.
constexpr std::array<Point, 4> kHeadings{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
// By heading, the voxel that lies ahead and to the right of the corner (0, 0).
constexpr std::array<Point, 4> kAheadRight{{{0, 0}, {-1, 0}, {-1, -1}, {0, -1}}};

// The rows of a slice that have voxels, with an empty border.
class Bitmap {
 public:
  Bitmap(int width, int first_row, int last_row)
      : stride_(width + 2), first_row_(first_row), cells_(stride_ * (last_row - first_row + 3)) {}
  std::uint8_t& at(int x, int y) { return cells_[(y - first_row_ + 1) * stride_ + x + 1]; }

 private:
  std::ptrdiff_t stride_;
  int first_row_;
  std::vector<std::uint8_t> cells_;
};

// Walks from the top left corner of `start` along voxel faces, with the mask on its right hand.
Outline walk(Bitmap& bitmap, const Point& start) {
  Outline outline{.voxel = start};
  Point at = start, last_step{};
  int heading = 0;
  const auto has = [&](int side) {
    return bitmap.at(at[0] + kAheadRight[side][0], at[1] + kAheadRight[side][1]) != 0;
  };
  do {
    if (heading == 0) bitmap.at(at[0], at[1]) |= kTopIsTraced;
    const auto [dx, dy] = kHeadings[heading];
    const Point middle{2 * at[0] + dx, 2 * at[1] + dy};
    if (!outline.corners.empty()) {
      const Point step{middle[0] - outline.corners.back()[0], middle[1] - outline.corners.back()[1]};
      if (step == last_step) outline.corners.pop_back();  // a straight line needs only its ends
      last_step = step;
    }
    outline.corners.push_back(middle);
    at = {at[0] + dx, at[1] + dy};
    const int left = (heading + 3) % 4;
    heading = has(left) ? left : has(heading) ? heading : (heading + 1) % 4;
  } while (at != start || heading != 0);
  return outline;
}

}  // namespace

std::vector<Outline> trace_outlines(const RunMask& mask, int z) {
  int first = 0, last = mask.size()[1] - 1;
  while (first <= last && mask.row(first, z).empty()) ++first;
  if (first > last) return {};
  while (mask.row(last, z).empty()) --last;

  Bitmap bitmap(mask.size()[0], first, last);
  for (int y = first; y <= last; ++y) {
    for (const VoxelRun& run : mask.row(y, z)) std::fill_n(&bitmap.at(run.begin, y), run.length(), kInMask);
  }
  std::vector<Outline> outlines;
  for (int y = first; y <= last; ++y) {
    for (const VoxelRun& run : mask.row(y, z)) {
      for (int x = run.begin; x < run.end; ++x) {
        if (bitmap.at(x, y) == kInMask && bitmap.at(x, y - 1) == 0) outlines.push_back(walk(bitmap, {x, y}));
      }
    }
  }
  return outlines;
}

}  // namespace gyrus
