#include "eval/scoring/components.h"

#include <algorithm>
#include <numeric>

namespace gyrus {

Components label_components(const RunMask& mask) {
  // Union-find over runs. A set's root is its first run, so one ordered pass can number the sets.
  std::vector<std::size_t> parent(mask.run_count());
  std::ranges::iota(parent, 0);
  const auto root = [&](std::size_t run) {
    while (parent[run] != run) run = parent[run] = parent[parent[run]];
    return run;
  };
  mask.for_each_row([&](int y, int z, std::span<const VoxelRun> runs) {
    for (const auto earlier :
         {mask.row(y - 1, z), mask.row(y - 1, z - 1), mask.row(y, z - 1), mask.row(y + 1, z - 1)}) {
      for_each_meeting(runs, earlier, 1, [&](const VoxelRun& a, const VoxelRun& b) {
        const std::size_t root_a = root(mask.index(a));
        const std::size_t root_b = root(mask.index(b));
        parent[std::max(root_a, root_b)] = std::min(root_a, root_b);
      });
    }
  });

  Components components{std::vector<int>(mask.run_count()), {}};
  mask.for_each_row([&](int, int, std::span<const VoxelRun> runs) {
    for (const VoxelRun& run : runs) {
      const std::size_t index = mask.index(run);
      const std::size_t first = root(index);
      if (first == index) {
        components.of_run[index] = static_cast<int>(components.voxels.size());
        components.voxels.push_back(0);
      }
      components.of_run[index] = components.of_run[first];
      components.voxels[components.of_run[index]] += run.length();
    }
  });
  return components;
}

Removal drop_small_components(std::span<std::uint8_t> labels, const Grid& grid, double smallest_mm3) {
  const RunMask tumour(labels, grid.size, foreground());
  if (tumour.empty()) return {};
  const Components components = label_components(tumour);
  const std::int64_t largest = *std::max_element(components.voxels.begin(), components.voxels.end());
  const auto mm3 = [&](std::int64_t voxels) { return static_cast<double>(voxels) * grid.voxel_mm3(); };
  const auto goes = [&](std::int64_t voxels) { return voxels != largest && mm3(voxels) < smallest_mm3; };
  tumour.for_each_row([&](int y, int z, std::span<const VoxelRun> runs) {
    const auto row = labels.subspan(grid.offset(0, y, z));
    for (const VoxelRun& run : runs) {
      if (!goes(components.voxels[components.of_run[tumour.index(run)]])) continue;
      for (int x = run.begin; x < run.end; ++x) row[x] &= kInside;
    }
  });
  Removal removal;
  for (const std::int64_t voxels : components.voxels) {
    if (goes(voxels)) removal = {removal.components + 1, removal.mm3 + mm3(voxels)};
  }
  return removal;
}

std::vector<double> lesion_volumes_mm3(LabelView labels, const Grid& grid) {
  const RunMask tumour(labels, grid.size, foreground());
  const RunMask reach = tumour.dilated();
  const Components lesions = label_components(reach);
  std::vector<double> volumes(lesions.voxels.size());
  reach.for_each_row([&](int y, int z, std::span<const VoxelRun> zones) {
    for_each_meeting(zones, tumour.row(y, z), 0, [&](const VoxelRun& zone, const VoxelRun& run) {
      volumes[lesions.of_run[reach.index(zone)]] += run.length() * grid.voxel_mm3();
    });
  });
  // One or two voxels are a slip of the pen.
  std::erase_if(volumes, [&](double volume) { return volume < 2.5 * grid.voxel_mm3(); });
  return volumes;
}

double smallest_lesion_mm3(const std::vector<double>& lesion_volumes) {
  if (lesion_volumes.empty()) return kSmallComponentMm3;
  // The lower of the two nearest: interpolating between a metastasis and a glioma would spare neither.
  std::vector<double> sorted = lesion_volumes;
  std::ranges::sort(sorted);
  return std::min(sorted[sorted.size() / 20] / 2, kSmallComponentMm3);
}

}  // namespace gyrus
