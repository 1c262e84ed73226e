#include "data/brain/brain_mask.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "data/wide_vectors.h"

namespace gyrus {
namespace {

// A voxel at the edge is about as bright as the share of it that is brain.
constexpr int kEdge = 35;
constexpr double kLargeBrainMl = 1700, kLargestBrainMl = 2400;

// The first and last bright voxel of each of a row of lines.
struct Spans {
  std::vector<std::int16_t> first, last;

  explicit Spans(std::int64_t lines)
      : first(lines, std::numeric_limits<std::int16_t>::max()), last(lines, -1) {}

  // Lines from `line` on have `values` at `place`. Places come in ascending order.
  void add(std::int64_t line, const std::uint8_t* values, int count, std::uint8_t least, std::int16_t place) {
    std::int16_t *const low = &first[line], *const high = &last[line];
#pragma omp simd
    for (int i = 0; i < count; ++i) {
      const std::int16_t bright = values[i] >= least ? -1 : 0;
      high[i] = (place & bright) | (high[i] & ~bright);
      const std::int16_t candidate = place | (~bright & 0x7FFF);
      low[i] = candidate < low[i] ? candidate : low[i];
    }
  }
};

// From the first value of at least `least` to just past the last. Empty if there is none.
std::pair<int, int> bright_part(const std::uint8_t* row, int width, int least) {
  int first = 0, end = width;
  while (first < end && row[first] < least) ++first;
  while (end > first && row[end - 1] < least) --end;
  return {first, end};
}

// Voxels with a face outside the brain, estimated as those of a ball of the same volume.
double surface_voxels(const Foreground& brain) { return 4.0 * std::pow(brain.voxels, 2.0 / 3); }

// A model of format 1 learnt from z-scores over all voxels other than zero, so it expects the dark rim that
// averaging a sharp scan of 1 mm down to this size leaves. The brightest voxels outside, up to that many,
// join the brain.
void add_usual_rim(Foreground& brain, const Brightness& brightness) {
  std::array<std::int64_t, 256> outside{};
  for (std::size_t i = 0; i < brightness.voxels.size(); ++i) {
    if (brain.inside.voxels[i] == 0 && brightness.voxels[i] != 0) ++outside[brightness.voxels[i]];
  }
  const Grid& grid = brightness.grid;
  constexpr double kLayersPerMm = 0.2;  // the median over BraTS 2018 at 2 mm
  const double layers = std::cbrt(grid.voxel_mm3()) * kLayersPerMm;
  double room = layers * surface_voxels(brain);
  int least = kEdge;
  while (least > 1 && (room -= static_cast<double>(outside[least - 1])) >= 0) --least;

  constexpr int kReach = 4;  // further out lie only specks of noise
  Box near = brain.box;
  for (int a = 0; a < 3; ++a) near.begin[a] -= kReach, near.end[a] += kReach;
  near = near.within(grid.size);
  for (int z = near.begin[2]; z < near.end[2]; ++z) {
    for (int y = near.begin[1]; y < near.end[1]; ++y) {
      const std::uint8_t* const row = &brightness.at(near.begin[0], y, z);
      std::uint8_t* const inside = &brain.inside.at(near.begin[0], y, z);
      const auto [first, end] = bright_part(row, near.size()[0], least);
      for (int x = first; x < end; ++x) inside[x] |= static_cast<std::uint8_t>(row[x] >= least);
      brain.box.include({{near.begin[0] + first, y, z}, {near.begin[0] + end, y + 1, z + 1}});
    }
  }
}

// Whether a line that enters the head crosses a bright layer, a dark one and then bright tissue again.
bool crosses_scalp(const std::uint8_t* entry, std::int64_t step, int length) {
  int outer = 0;
  for (int i = 0; i < length; ++i) {
    const int value = entry[i * step];
    outer = std::max(outer, value);
    int inner = 0;
    for (int j = i + 1; j < length; ++j) inner = std::max<int>(inner, entry[j * step]);
    if (2 * value < std::min(outer, inner)) return true;
  }
  return false;
}

// Of the lines that enter the middle of the head from either end of an axis.
double share_crossing_scalp(const Brightness& brightness, const Box& box, int axis) {
  constexpr double kDepthMm = 26;  // of scalp, skull and a little brain
  constexpr int kLines = 12;       // along each of the other axes
  const Grid& grid = brightness.grid;
  const std::int64_t step = grid.offset(axis == 0 ? 1 : 0, axis == 1 ? 1 : 0, axis == 2 ? 1 : 0);
  const int size = box.size()[axis], depth = static_cast<int>(kDepthMm / grid.spacing()[axis]) + 1;
  int crossing = 0;
  for (int line = 0; line < kLines * kLines; ++line) {
    Index3 at = box.begin;
    for (const auto& [a, i] :
         {std::pair((axis + 1) % 3, line % kLines), std::pair((axis + 2) % 3, line / kLines)})
      at[a] += static_cast<int>(box.size()[a] * (0.25 + 0.5 * (i + 0.5) / kLines));
    for (const int way : {1, -1}) {
      const std::uint8_t* const start =
          &brightness.at(at[0], at[1], at[2]) + (way > 0 ? 0 : (size - 1) * step);
      int skipped = 0;
      while (skipped < size && start[way * step * skipped] < kEdge) ++skipped;
      if (skipped + depth <= size && crosses_scalp(start + way * step * skipped, way * step, depth))
        ++crossing;
    }
  }
  return crossing / (2.0 * kLines * kLines);
}

}  // namespace

GYRUS_WIDE_VECTORS Foreground enclosed(const Brightness& brightness, int least) {
  const Grid& grid = brightness.grid;
  const auto [width, height, depth] = grid.size;
  Spans along_y(std::int64_t{depth} * width), along_z(std::int64_t{height} * width);
  std::vector<std::pair<int, int>> along_x;
  for (int z = 0; z < depth; ++z) {
    for (int y = 0; y < height; ++y) {
      const std::uint8_t* const row = &brightness.at(0, y, z);
      const auto [first, end] = along_x.emplace_back(bright_part(row, width, least));
      if (first == end) continue;
      along_y.add(z * width + first, row + first, end - first, least, y);
      along_z.add(y * width + first, row + first, end - first, least, z);
    }
  }

  Foreground found{Volume<std::uint8_t>(grid)};
  for (int z = 0; z < depth; ++z) {
    for (int y = 0; y < height; ++y) {
      const int first = along_x[z * height + y].first, end = along_x[z * height + y].second;
      const std::int16_t *const front = &along_y.first[z * width], *const back = &along_y.last[z * width];
      const std::int16_t *const bottom = &along_z.first[y * width], *const top = &along_z.last[y * width];
      std::uint8_t* const inside = &found.inside.at(0, y, z);
      const auto row = static_cast<std::int16_t>(y), slice = static_cast<std::int16_t>(z);
      std::int16_t count = 0;
#pragma omp simd reduction(+ : count)
      for (int x = first; x < end; ++x) {
        inside[x] = static_cast<int>(front[x] <= row) & static_cast<int>(row <= back[x]) &
                    static_cast<int>(bottom[x] <= slice) & static_cast<int>(slice <= top[x]);
        count += inside[x];
      }
      found.voxels += count;
      const Vector3 middle{(first + end - 1) / 2.0, 1.0 * y, 1.0 * z};
      for (int a = 0; a < 3; ++a) found.centre[a] += count * middle[a];
      found.box.include({{first, y, z}, {end, y + 1, z + 1}});
    }
  }
  for (double& along : found.centre) along /= static_cast<double>(std::max<std::int64_t>(found.voxels, 1));
  return found;
}

Foreground find_brain(const Brightness& brightness, Normalisation normalisation) {
  Foreground brain = enclosed(brightness, normalisation == Normalisation::kNonZero ? 1 : kEdge);
  if (normalisation == Normalisation::kWithRim) add_usual_rim(brain, brightness);
  return brain;
}

Box box_in_step(const Foreground& brain, const Index3& period) {
  const std::string codes = brain.inside.grid.axis_codes();
  Box box;
  for (int a = 0; a < 3; ++a) {
    // The border between voxels that is nearest to the centre, the same one in any axis order. The odd shift
    // keeps a symmetric brain from a tie.
    const bool is_flipped = !std::string_view("RAS").contains(codes[a]);
    const auto border = static_cast<int>(std::lround(brain.centre[a] + 0.5 + (is_flipped ? -0.137 : 0.137)));
    const auto whole_periods = [&](int length) { return (length + period[a] - 1) / period[a] * period[a]; };
    box.begin[a] = border - whole_periods(border - brain.box.begin[a]);
    box.end[a] = border + whole_periods(brain.box.end[a] - border);
    // Slices are centred in images of an even number of periods.
    if (period[a] > 1 && box.size()[a] % (2 * period[a]) != 0)
      is_flipped ? box.begin[a] -= period[a] : box.end[a] += period[a];
  }
  return box;
}

bool has_skull(const Brightness& brightness, const Foreground& found) {
  const Grid& grid = brightness.grid;
  const double millilitres = static_cast<double>(found.voxels) * grid.voxel_mm3() / 1000;
  const auto left_to_right = static_cast<int>(grid.axis_codes().find_first_of("LR"));
  // Heads have shares from 0.8 up. The wide sulci of a shrunken brain give up to 0.55, but that is small.
  return millilitres > kLargestBrainMl || share_crossing_scalp(brightness, found.box, left_to_right) >
                                              (millilitres > kLargeBrainMl ? 0.6 : 0.75);
}

}  // namespace gyrus
