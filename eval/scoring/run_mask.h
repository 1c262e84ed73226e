#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "data/images/grid.h"
#include "data/region.h"

namespace gyrus {

// The voxels [begin, end) of a row along x.
struct VoxelRun {
  int begin = 0;
  int end = 0;

  int length() const { return end - begin; }
};

// A binary mask as runs along x. A tumour has some fifty times fewer runs than voxels, and the empty space
// round it costs next to nothing, so morphology and labelling work on this form.
class RunMask {
 public:
  // The voxels of a region.
  RunMask(LabelView labels, const Index3& size, const Region& region);

  const Index3& size() const { return size_; }
  bool empty() const { return runs_.empty(); }
  std::size_t run_count() const { return runs_.size(); }

  // A row's runs in order; they never touch. Rows outside the volume have none.
  std::span<const VoxelRun> row(int y, int z) const {
    if (y < 0 || z < 0 || y >= size_[1] || z >= size_[2]) return {};
    const std::size_t index = static_cast<std::size_t>(z) * size_[1] + y;
    return {runs_.data() + row_starts_[index], runs_.data() + row_starts_[index + 1]};
  }
  // The place of one of this mask's runs among all of them.
  std::size_t index(const VoxelRun& run) const { return &run - runs_.data(); }

  // Calls visit(y, z, runs) for each row that has runs, in storage order.
  template <class Visit>
  void for_each_row(Visit&& visit) const {
    for (int z = 0; z < size_[2]; ++z) {
      for (int y = 0; y < size_[1]; ++y) {
        if (const auto runs = row(y, z); !runs.empty()) visit(y, z, runs);
      }
    }
  }

  // The runs that `keeps`, by their index.
  RunMask filtered(const std::function<bool(std::size_t)>& keeps) const;
  // Grown by the 18 neighbours that share a face or an edge.
  RunMask dilated() const;
  // The voxels with one of their 6 face neighbours outside the mask or the volume.
  RunMask boundary() const;

 private:
  template <class AppendRow>
  RunMask(const Index3& size, AppendRow append_row);

  Index3 size_;
  std::vector<VoxelRun> runs_;
  std::vector<std::uint32_t> row_starts_;  // (z, y) and one past the last, into runs_
};

// Calls visit(run_a, run_b) for the runs of two rows that share a voxel once one is widened by `reach`.
template <class Visit>
void for_each_meeting(std::span<const VoxelRun> a, std::span<const VoxelRun> b, int reach, Visit&& visit) {
  for (std::size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    if (a[i].begin < b[j].end + reach && b[j].begin < a[i].end + reach) visit(a[i], b[j]);
    ++(a[i].end < b[j].end ? i : j);
  }
}

inline VoxelRun intersection(const VoxelRun& a, const VoxelRun& b) {
  return {a.begin > b.begin ? a.begin : b.begin, a.end < b.end ? a.end : b.end};
}

}  // namespace gyrus
