#include "data/images/volume.h"

#include "base/error.h"

namespace gyrus {

template <class T>
Volume<T> realign(const Volume<T>& volume, const Grid& grid, T fill) {
  const auto forward = match_voxels(volume.grid, grid);
  if (!forward) throw Error("cannot realign {} onto {}", volume.grid.describe(), grid.describe());
  const Box covered = (*forward)({{}, volume.grid.size}).within(grid.size);
  const auto [origin, steps] = forward->inverse_strides(volume.grid);

  Volume<T> result;
  result.grid = grid;
  result.voxels.reserve(grid.voxel_count());
  const int first = covered.begin[0];
  std::vector<T> row(covered.end[0] - first);
  for (int z = covered.begin[2]; z < covered.end[2]; ++z) {
    for (int y = covered.begin[1]; y < covered.end[1]; ++y) {
      const T* source = &volume.voxels[origin + first * steps[0] + y * steps[1] + z * steps[2]];
      result.voxels.resize(grid.offset(first, y, z), fill);
      if (steps[0] != 1) {
        const std::int64_t step = steps[0];
        std::int64_t offset = -step;
        for (T& value : row) value = source[offset += step];
        source = row.data();
      }
      result.voxels.insert(result.voxels.end(), source, source + row.size());
    }
  }
  result.voxels.resize(grid.voxel_count(), fill);
  return result;
}

bool is_aligned(const Grid& from, const Grid& to) {
  const auto map = match_voxels(from, to);
  return map && map->axis == Index3{0, 1, 2} && map->step == Index3{1, 1, 1} && map->start == Index3{} &&
         from.size == to.size;
}

template Volume<float> realign(const Volume<float>&, const Grid&, float);
template Volume<std::uint8_t> realign(const Volume<std::uint8_t>&, const Grid&, std::uint8_t);

}  // namespace gyrus
