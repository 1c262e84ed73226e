#include "training/weak/false_pieces.h"

#include <algorithm>
#include <set>

#include "eval/scoring/components.h"

namespace gyrus {
namespace {

constexpr int kCostOfAMiss = 4;  // a tumour slice left unmarked, against a clear slice marked

}  // namespace

FalsePieces::FalsePieces(std::span<const Example> examples) {
  for (const Example& example : examples) {
    if (!std::ranges::all_of(example.slices, voxels_known)) continue;
    for (const double mm3 : lesion_volumes_mm3(example.labels, example.scan->grid())) {
      if (mm3 >= kSmallComponentMm3) largest_mm3_ = std::min(largest_mm3_, mm3 / 2);
    }
  }
}

void FalsePieces::add(const Example& example, LabelView predicted) {
  const RunMask mask(predicted, example.scan->size, foreground());
  const Components pieces = label_components(mask);
  std::vector<std::set<int>> on_slice(example.slices.size());
  mask.for_each_row([&](int /*y*/, int z, std::span<const VoxelRun> runs) {
    for (const VoxelRun& run : runs) on_slice[z].insert(pieces.of_run[mask.index(run)]);
  });

  const auto largest = static_cast<int>(std::ranges::max_element(pieces.voxels) - pieces.voxels.begin());
  std::vector<int> gains(pieces.voxels.size());
  for (std::size_t z = 0; z < on_slice.size(); ++z) {
    if (example.slices[z] == SliceLabel::kUnknown || on_slice[z].contains(largest)) continue;
    for (const int piece : on_slice[z])
      gains[piece] += example.slices[z] == SliceLabel::kClear ? 1 : -kCostOfAMiss;
  }
  for (int piece = 0; piece < std::ssize(gains); ++piece) {
    const double mm3 = static_cast<double>(pieces.voxels[piece]) * example.scan->grid().voxel_mm3();
    if (piece != largest && mm3 < largest_mm3_) pieces_.push_back({mm3, gains[piece]});
  }
}

double FalsePieces::best_limit_mm3() const {
  std::vector<Piece> by_size = pieces_;
  std::ranges::stable_sort(by_size, {}, &Piece::mm3);
  double limit = 0;
  int gain = 0, best_gain = 0;
  for (const Piece& piece : by_size) {
    gain += piece.gain;
    if (gain <= best_gain) continue;
    best_gain = gain;
    limit = piece.mm3 + 1;
  }
  return limit;
}

}  // namespace gyrus
