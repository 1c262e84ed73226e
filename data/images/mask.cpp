#include "data/images/mask.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "data/parallel.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr float kRoundingTolerance = 0.1F;

// Calls visit(offset, value) for each voxel of one layer that is not background. Returns how many are not
// finite.
template <class Visit>
std::int64_t visit_layer(const Image& image, int layer, const Path& path, const Visit& visit) {
  const Grid& grid = image.header().grid;
  std::int64_t non_finite = 0;
  std::vector<float> row(grid.size[0]);
  for (int z = 0; z < grid.size[2]; ++z) {
    for (int y = 0; y < grid.size[1]; ++y) {
      if (image.row_is_zero(y, z, layer)) continue;
      image.read_row(y, z, layer, row.data());
      for (int x = 0; x < grid.size[0]; ++x) {
        if (std::abs(row[x]) <= kRoundingTolerance) continue;
        const float value = std::rint(row[x]);
        if (!std::isfinite(value)) {
          ++non_finite;
        } else if (value < 0 || value > 255 || std::abs(row[x] - value) > kRoundingTolerance) {
          throw InputError(
              "{}: holds intensities or interpolated labels, such as {}. A mask has whole numbers from 0 to "
              "255: check that this is the right file, and resample masks by nearest neighbour",
              path.string(), row[x]);
        } else {
          visit(grid.offset(x, y, z), static_cast<std::uint8_t>(value));
        }
      }
    }
  }
  return non_finite;
}

// The same over all layers. Editors save outlines that may overlap as the volumes of a 4D file.
template <class Visit>
void visit_labels(const Image& image, const Path& path, Findings& findings, const Visit& visit) {
  const int layers = image.header().frames;
  std::vector<std::uint8_t> merged(layers > 1 ? image.header().grid.voxel_count() : 0);
  const auto merge = [&](std::int64_t offset, std::uint8_t value) {
    if (const int earlier = std::exchange(merged[offset], value); earlier != 0 && earlier != value) {
      throw InputError("{}: its layers conflict: a voxel is {} in one and {} in another. Save one label map",
                       path.string(), earlier, value);
    }
    visit(offset, value);
  };
  std::int64_t non_finite = 0;
  for (int layer = 0; layer < layers; ++layer)
    non_finite +=
        layers > 1 ? visit_layer(image, layer, path, merge) : visit_layer(image, layer, path, visit);
  if (layers > 1 && !std::ranges::contains(merged, 0)) {
    throw InputError("{}: its layers mark every voxel, so one of them is the background. Save one label map",
                     path.string());
  }
  findings.add({.warnings = image.header().warnings});
  if (non_finite > 0) findings.warnings.push_back(non_finite_warning(path, non_finite));
}

}  // namespace

Mask read_mask(const Case& scan_case, const LabelScheme& scheme, Findings& findings) {
  if (!scan_case.mask) throw InputError("{}: case {} has no mask", scan_case.source.string(), scan_case.id);
  Findings{.problems = scan_case.mask_problems}.raise();
  const auto image = read_image(*scan_case.mask);
  Mask mask(image->header().grid);
  std::bitset<256> unknown;
  visit_labels(*image, *scan_case.mask, findings, [&](std::int64_t offset, std::uint8_t value) {
    const auto flags = scheme.decode(value);
    if (!flags) unknown.set(value);
    mask.voxels[offset] = flags.value_or(0);
  });
  if (unknown.any()) {
    throw InputError(
        "{}: holds the value {}, which the labels {} lack. If it is a mask, say what its values mean with "
        "--labels, such as whole=1-255 if each lesion has its own",
        scan_case.mask->string(), list_values(unknown), scheme.text());
  }
  return mask;
}

Mask read_mask(const Case& scan_case, const LabelScheme& scheme) {
  Findings findings;
  Mask mask = read_mask(scan_case, scheme, findings);
  findings.raise();
  return mask;
}

Mask read_mask(const Path& path, const LabelScheme& scheme) { return read_mask(Case{.mask = path}, scheme); }

std::bitset<256> read_mask_values(const Path& path) {
  std::bitset<256> values;
  Findings ignored;
  visit_labels(*read_image(path), path, ignored,
               [&](std::int64_t, std::uint8_t value) { values.set(value); });
  return values;
}

std::bitset<256> survey_mask_values(const std::vector<Path>& files,
                                    const std::function<bool(const std::bitset<256>&)>& are_enough,
                                    std::size_t most_labels) {
  std::bitset<256> seen;
  std::mutex mutex;
  parallel_for(files.size(), [&](int i) {
    if (const std::lock_guard lock(mutex); are_enough(seen)) return;
    std::bitset<256> values;
    Findings().attempt([&] { values = read_mask_values(files[i]); });
    const std::lock_guard lock(mutex);
    if (values.count() <= most_labels) seen |= values;
  });
  return seen;
}

std::string list_values(const std::bitset<256>& values) {
  std::vector<std::string> listed;
  for (std::size_t value = 1; value < values.size(); ++value) {
    if (values[value]) listed.push_back(std::to_string(value));
  }
  return join_few(listed);
}

Mask align_mask(Mask mask, const Grid& grid, const Path& file) {
  const auto map = match_voxels(mask.grid, grid);
  if (!map) {
    throw InputError(
        "{}: its voxels ({}) do not coincide with its case's ({}). Resample it onto that grid by nearest "
        "neighbour",
        file.string(), mask.grid.describe(), grid.describe());
  }
  if (is_aligned(mask.grid, grid)) {
    mask.grid = grid;
    return mask;
  }
  Mask aligned = realign(mask, grid);
  const bool fits =
      (*map)({{}, mask.grid.size}).within(grid.size).size() == (*map)({{}, mask.grid.size}).size();
  if (const std::int64_t lost =
          fits ? 0 : foreground().count(mask.voxels) - foreground().count(aligned.voxels);
      lost > 0) {
    throw InputError("{}: {} of its labelled voxels lie outside its case's grid ({}). Check its affine",
                     file.string(), lost, grid.describe());
  }
  return aligned;
}

Grid case_grid(const Case& scan_case) {
  if (!scan_case.images.empty()) return scan_case.images.begin()->second.header().grid;
  if (scan_case.mask) return read_image_header(*scan_case.mask).grid;
  throw InputError("{}: case {} has no image and no mask", scan_case.source.string(), scan_case.id);
}

void write_mask(const Path& path, Mask mask, const LabelScheme& scheme, const NiftiHeader& like,
                std::string_view description) {
  for (std::uint8_t& voxel : mask.voxels) voxel = scheme.encode(voxel);
  write_nifti(path, mask, like, description);
}

}  // namespace gyrus
