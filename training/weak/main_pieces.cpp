#include "training/weak/main_pieces.h"

#include <algorithm>
#include <numeric>

#include "eval/scoring/components.h"

namespace gyrus {
namespace {

constexpr double kLeastNewSlices = 0.3;  // of a piece's own
constexpr double kLeastSize = 0.02;      // of the largest piece's
constexpr double kLeastSpared = 0.9;     // of the contours' voxels
constexpr double kLeastSparedLesions = 0.7;

struct SliceRange {
  int first = -1, count = 0;
};

struct Extent {
  double voxels = 0, lesions = 0;  // specks are no lesions

  void add(LabelView labels, const Scan& scan) {
    voxels += static_cast<double>(foreground().count(labels));
    for (const double mm3 : lesion_volumes_mm3(labels, scan.grid()))
      lesions += mm3 >= kSmallComponentMm3 ? 1 : 0;
  }
};

std::vector<bool> choose_pieces(const RunMask& mask, const Components& pieces) {
  std::vector<SliceRange> ranges(pieces.voxels.size());
  mask.for_each_row([&](int /*y*/, int z, std::span<const VoxelRun> runs) {
    for (const VoxelRun& run : runs) {
      SliceRange& range = ranges[pieces.of_run[mask.index(run)]];
      if (range.first < 0) range.first = z;
      range.count = z - range.first + 1;
    }
  });
  std::vector<int> by_size(ranges.size());
  std::ranges::iota(by_size, 0);
  std::ranges::stable_sort(by_size, std::greater(), [&](int piece) { return pieces.voxels[piece]; });

  std::vector<bool> is_kept(ranges.size());
  std::vector<std::uint8_t> is_explained(mask.size()[2]);
  for (const int piece : by_size) {
    const auto own = std::span(is_explained).subspan(ranges[piece].first, ranges[piece].count);
    is_kept[piece] = std::ranges::count(own, 0) > kLeastNewSlices * ranges[piece].count &&
                     pieces.voxels[piece] > kLeastSize * pieces.voxels[by_size[0]];
    if (is_kept[piece]) std::ranges::fill(own, 1);
  }
  return is_kept;
}

}  // namespace

void keep_main_pieces(std::span<std::uint8_t> labels, const Index3& size) {
  const RunMask mask(labels, size, foreground());
  const Components pieces = label_components(mask);
  const std::vector<bool> is_kept = choose_pieces(mask, pieces);
  const Grid grid{size};
  mask.for_each_row([&](int y, int z, std::span<const VoxelRun> runs) {
    for (const VoxelRun& run : runs) {
      if (!is_kept[pieces.of_run[mask.index(run)]])
        std::ranges::fill(labels.subspan(grid.offset(run.begin, y, z), run.length()), 0);
    }
  });
}

bool contours_are_main_pieces(std::span<const Example> examples) {
  Extent drawn, spared;
  for (const Example& example : examples) {
    if (!std::ranges::contains(example.slices, SliceLabel::kDrawn)) continue;
    std::vector<std::uint8_t> labels = example.labels.to_vector();
    drawn.add(labels, *example.scan);
    keep_main_pieces(labels, example.scan->size);
    spared.add(labels, *example.scan);
  }
  return drawn.voxels > 0 && spared.voxels >= kLeastSpared * drawn.voxels &&
         spared.lesions >= kLeastSparedLesions * drawn.lesions;
}

}  // namespace gyrus
