#pragma once

#include <cstdint>
#include <vector>

#include "data/images/grid.h"

namespace gyrus {

template <class T>
struct Volume {
  Grid grid;
  std::vector<T> voxels;  // (z, y, x)

  Volume() = default;
  explicit Volume(const Grid& on, T fill = T{}) : grid(on), voxels(on.voxel_count(), fill) {}

  T& at(int x, int y, int z) { return voxels[grid.offset(x, y, z)]; }
  const T& at(int x, int y, int z) const { return voxels[grid.offset(x, y, z)]; }
};

// The same voxels flipped, permuted, cropped or padded with `fill` onto `grid`, which must satisfy
// match_voxels. Each voxel is written once. For float and std::uint8_t.
template <class T>
Volume<T> realign(const Volume<T>& volume, const Grid& grid, T fill = T{});

// Whether realign would leave the voxels as they are.
bool is_aligned(const Grid& from, const Grid& to);

}  // namespace gyrus
