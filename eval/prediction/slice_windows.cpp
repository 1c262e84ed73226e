#include "eval/prediction/slice_windows.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace gyrus {
namespace {

// Voxels from `first` to just before `end`, along a slice's columns or rows.
struct Extent {
  int first, end;

  int size() const { return end - first; }
};

struct Window {
  int slice;
  std::array<Extent, 2> extents;

  int area() const { return extents[0].size() * extents[1].size(); }
};

// The whole box, centred in a multiple of at least 8 voxels. Windows lie in it and keep to its grid of
// pooling.
Extent frame_of(int voxels, int multiple) {
  const int pixels = round_up(voxels, std::lcm(8, multiple)), first = (voxels - pixels) / 2;
  return {first, first + pixels};
}

// `labels` has the bits of all the voxels at each place along one axis.
Extent extent_inside(std::span<const std::uint8_t> labels, int multiple) {
  const auto is_brain = [](std::uint8_t label) { return is_inside(label); };
  const auto first = static_cast<int>(std::find_if(labels.begin(), labels.end(), is_brain) - labels.begin());
  const auto end = static_cast<int>(labels.rend() - std::find_if(labels.rbegin(), labels.rend(), is_brain));
  if (end == 0) return {0, 0};
  const Extent frame = frame_of(static_cast<int>(labels.size()), multiple);
  return {frame.first + std::max(first - kWindowMargin - frame.first, 0) / multiple * multiple,
          std::min(frame.first + round_up(end + kWindowMargin - frame.first, multiple), frame.end)};
}

std::vector<Window> windows_of(const Scan& scan, int normal, int multiple) {
  const int width = scan.size[0], slices = scan.size[normal];
  const int columns = scan.size[op::column_axis(normal)], rows = scan.size[op::row_axis(normal)];
  // The labels of each slice, projected onto its columns and onto its rows. Across x they are transposed, so
  // that the innermost loop always runs along x.
  std::vector<std::uint8_t> by_column(std::size_t{1} * slices * columns),
      by_row(std::size_t{1} * slices * rows);
  const auto merge = [width](const std::uint8_t* line, std::uint8_t* target) {
    std::uint8_t any = 0;
#pragma omp simd reduction(| : any)
    for (int x = 0; x < width; ++x) {
      target[x] |= line[x];
      any |= line[x];
    }
    return any;
  };
  const std::uint8_t* line = scan.labels.data();
  for (std::size_t z = 0; z < static_cast<std::size_t>(scan.size[2]); ++z) {
    for (std::size_t y = 0; y < static_cast<std::size_t>(scan.size[1]); ++y, line += width) {
      if (normal == 0) {
        merge(line, &by_column[y * width]);
        merge(line, &by_row[z * width]);
      } else {
        const std::size_t slice = normal == kAxial ? z : y, row = normal == kAxial ? y : z;
        by_row[slice * rows + row] = merge(line, &by_column[slice * width]);
      }
    }
  }

  std::vector<Window> windows;
  for (int slice = 0; slice < slices; ++slice) {
    const auto extent = [&](const std::vector<std::uint8_t>& projection, std::size_t places) {
      std::vector<std::uint8_t> own(places);
      for (std::size_t i = 0; i < places; ++i)
        own[i] = projection[normal == 0 ? i * slices + slice : slice * places + i];
      return extent_inside(own, multiple);
    };
    const Window window{slice, {extent(by_column, columns), extent(by_row, rows)}};
    if (window.area() > 0) windows.push_back(window);
  }
  return windows;
}

Framing framing_round(std::span<const Window> windows) {
  Framing framing;
  for (const Window& window : windows) {
    framing.width = std::max(framing.width, window.extents[0].size());
    framing.height = std::max(framing.height, window.extents[1].size());
  }
  return framing;
}

// The window grows to the framing's size, evenly where the frame allows.
op::Anchor anchor_of(const Scan& scan, int normal, const Window& window, const Framing& framing,
                     int multiple) {
  op::Anchor anchor{0, normal, window.slice};
  for (int axis = 0; axis < 2; ++axis) {
    const Extent frame =
        frame_of(scan.size[axis == 0 ? op::column_axis(normal) : op::row_axis(normal)], multiple);
    const Extent& own = window.extents[axis];
    const int pixels = axis == 0 ? framing.width : framing.height;
    const int before = (pixels - own.size()) / 2 / multiple * multiple;
    const int first = std::clamp(own.first - before, frame.first, frame.end - pixels);
    anchor.centre[axis] = static_cast<float>(first) + static_cast<float>(pixels - 1) / 2;
  }
  return anchor;
}

}  // namespace

std::vector<SliceGroup> slice_windows(const Scan& scan, int normal, int size_multiple) {
  const int multiple = std::lcm(4, size_multiple);
  std::vector<Window> windows = windows_of(scan, normal, multiple);
  std::ranges::stable_sort(windows, std::greater(), &Window::area);
  const auto area = [](const Framing& framing) { return std::int64_t{framing.height} * framing.width; };

  std::vector<SliceGroup> groups;
  for (std::span<const Window> rest = windows; !rest.empty(); rest = rest.subspan(1)) {
    const Framing needed = framing_round(rest);
    if (groups.empty() || (area(groups.back().framing) - area(needed)) * std::ssize(rest) > kPixelsPerPlan)
      groups.push_back({needed, {}});
    groups.back().anchors.push_back(anchor_of(scan, normal, rest.front(), groups.back().framing, multiple));
  }
  // Neighbouring slices share cache lines, both of the scan and of its logits.
  for (SliceGroup& group : groups) std::ranges::sort(group.anchors, {}, &op::Anchor::slice);
  return groups;
}

}  // namespace gyrus
