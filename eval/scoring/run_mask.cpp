#include "eval/scoring/run_mask.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace gyrus {
namespace {

// The first x in [x, width) that lies in the region, or width. Passes over eight of background at a time.
int find_start(const std::uint8_t* row, int x, int width, const Region& region) {
  while (x < width && !region.has(row[x])) x += x + 8 <= width && is_background({row + x, 8}) ? 8 : 1;
  return x;
}

}  // namespace

template <class AppendRow>
RunMask::RunMask(const Index3& size, AppendRow append_row) : size_(size) {
  row_starts_.reserve(static_cast<std::size_t>(size[1]) * size[2] + 1);
  row_starts_.push_back(0);
  for (int z = 0; z < size[2]; ++z) {
    for (int y = 0; y < size[1]; ++y) {
      append_row(y, z, runs_);
      row_starts_.push_back(runs_.size());
    }
  }
}

RunMask::RunMask(LabelView labels, const Index3& size, const Region& region) {
  const int width = size[0];
  if (std::ssize(labels) != Grid{size}.voxel_count()) {
    throw Error("{} labels do not fill a volume of {}x{}x{}", labels.size(), width, size[1], size[2]);
  }
  *this = RunMask(size, [&](int y, int z, std::vector<VoxelRun>& runs) {
    const std::uint8_t* voxels = labels.data() + (static_cast<std::size_t>(z) * size[1] + y) * width;
    for (int x = find_start(voxels, 0, width, region); x < width; x = find_start(voxels, x, width, region)) {
      const int begin = x;
      while (x < width && region.has(voxels[x])) ++x;
      runs.push_back({begin, x});
    }
  });
}

RunMask RunMask::filtered(const std::function<bool(std::size_t)>& keeps) const {
  return {size_, [&](int y, int z, std::vector<VoxelRun>& runs) {
            for (const VoxelRun& run : row(y, z)) {
              if (keeps(index(run))) runs.push_back(run);
            }
          }};
}

RunMask RunMask::dilated() const {
  std::vector<VoxelRun> pieces;
  return {size_, [&](int y, int z, std::vector<VoxelRun>& runs) {
            pieces.clear();
            for (int dz = -1; dz <= 1; ++dz) {
              for (int dy = -1; dy <= 1; ++dy) {
                const int reach = dy != 0 && dz != 0 ? 0 : 1;
                for (const VoxelRun& run : row(y + dy, z + dz)) {
                  pieces.push_back({std::max(run.begin - reach, 0), std::min(run.end + reach, size_[0])});
                }
              }
            }
            std::sort(pieces.begin(), pieces.end(), [](VoxelRun a, VoxelRun b) { return a.begin < b.begin; });
            const std::size_t first = runs.size();
            for (const VoxelRun& piece : pieces) {
              if (runs.size() == first || runs.back().end < piece.begin) runs.push_back(piece);
              runs.back().end = std::max(runs.back().end, piece.end);
            }
          }};
}

RunMask RunMask::boundary() const {
  std::vector<VoxelRun> inside;
  std::vector<VoxelRun> kept;
  return {size_, [&](int y, int z, std::vector<VoxelRun>& runs) {
            const auto own = row(y, z);
            if (own.empty()) return;
            inside.clear();
            for (const VoxelRun& run : own) {
              if (run.length() > 2) inside.push_back({run.begin + 1, run.end - 1});
            }
            for (const auto neighbour : {row(y - 1, z), row(y + 1, z), row(y, z - 1), row(y, z + 1)}) {
              kept.clear();
              for_each_meeting(inside, neighbour, 0,
                               [&](VoxelRun a, VoxelRun b) { kept.push_back(intersection(a, b)); });
              std::swap(inside, kept);
            }
            auto hole = inside.begin();
            for (VoxelRun rest : own) {
              for (; hole != inside.end() && hole->begin < rest.end; ++hole) {
                runs.push_back({rest.begin, hole->begin});
                rest.begin = hole->end;
              }
              runs.push_back(rest);
            }
          }};
}

}  // namespace gyrus
