#include "training/weak/next_contours.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gyrus {
namespace {

constexpr int kMostSlicesOfACase = 3;
constexpr float kLeastGapMm = 8;  // nearer slices would teach the same

// The axial slice of the case's own file that lies at the scan's slice z.
int source_slice(const Scan& scan, int z) {
  const int axis = axial_axis(scan.source);
  const Vector3 place = (scan.source.to_world.inverse() * scan.to_world)({0, 0, static_cast<double>(z)});
  return std::clamp(static_cast<int>(std::lround(place[axis])), 0, scan.source.size[axis] - 1);
}

}  // namespace

void NextContours::add(const std::string& id, const Example& labelled, std::span<const float> logits) {
  std::vector<double> doubts(labelled.slices.size());  // in voxels
  for (std::size_t voxel = 0; voxel < logits.size(); ++voxel) {
    const std::size_t z = voxel / labelled.slice_area();
    const std::uint8_t label = labelled.labels[voxel];
    if (labelled.slices[z] != SliceLabel::kTumour || !is_inside(label)) continue;
    doubts[z] += std::abs(1 / (1 + std::exp(-logits[voxel])) - (is_foreground(label) ? 1.0 : 0.0));
  }
  const double uncertainty = std::reduce(doubts.begin(), doubts.end()) /
                             std::max(1.0, static_cast<double>(foreground().count(labelled.labels)));

  for (int count = 1; count <= kMostSlicesOfACase && std::ranges::max(doubts) > 0; ++count) {
    const auto worst = static_cast<int>(std::ranges::max_element(doubts) - doubts.begin());
    // Each further slice of one case is worth less.
    suggestions_.push_back({id, source_slice(*labelled.scan, worst), uncertainty, uncertainty / count});
    for (int z = 0; z < std::ssize(doubts); ++z) {
      if (static_cast<float>(std::abs(z - worst)) * labelled.scan->spacing[2] < kLeastGapMm) doubts[z] = 0;
    }
  }
}

Table NextContours::table(int slice_base) const {
  std::vector<Suggestion> ranked = suggestions_;
  std::ranges::stable_sort(ranked, std::greater(), &Suggestion::priority);
  Table table({"rank", "case", "slice", "uncertainty"});
  int rank = 0;
  for (const Suggestion& it : ranked)
    table.add_row({++rank, it.id, it.slice + slice_base, {it.uncertainty, 3}});
  return table;
}

}  // namespace gyrus
