#include "training/healthy_mirrors.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "data/normaliser.h"

namespace gyrus {
namespace {

// They must fit beside the scans. The limit is fixed, so that the result does not depend on the machine.
constexpr std::size_t kMostBytes = std::size_t{512} << 20;
constexpr double kMostStrayShare = 0.1;  // of the tumour, in the hemisphere that counts as healthy

// For each x, the x whose voxel the mirrored brain takes. Nothing if neither side is healthy.
std::optional<std::vector<int>> mirrored_columns(const Example& example) {
  const int width = example.scan->size[0];
  std::array<double, 2> tumour{};
  for (std::size_t row = 0; row < example.labels.size(); row += width) {
    for (int x = 0; x < width; ++x) {
      if ((example.labels[row + x] & kUnknown) != 0) return std::nullopt;
      tumour[2 * x < width ? 0 : 1] += example.labels[row + x] & kWhole;
    }
  }
  if (!(std::ranges::min(tumour) < kMostStrayShare * (tumour[0] + tumour[1]))) return std::nullopt;
  std::vector<int> columns(width);
  for (int x = 0; x < width; ++x)
    columns[x] = tumour[0] < tumour[1] ? std::min(x, width - 1 - x) : std::max(x, width - 1 - x);
  return columns;
}

Scan mirror(const Example& example, const std::vector<int>& columns, Normalisation normalisation) {
  const Scan& scan = *example.scan;
  const auto for_each_voxel = [&](const auto& visit) {
    for (std::size_t row = 0; row < example.labels.size(); row += columns.size()) {
      for (std::size_t x = 0; x < columns.size(); ++x) visit(row + x, row + columns[x]);
    }
  };
  // Any tumour that crosses the midline is left out of the loss.
  std::vector<std::uint8_t> labels(example.labels.size());
  for_each_voxel([&](std::size_t to, std::size_t from) {
    labels[to] = (example.labels[from] & kBrain) | ((example.labels[from] & kWhole) != 0 ? kUnknown : 0);
  });
  std::vector<std::int16_t> voxels(scan.voxels.size());
  Volume<float> image(scan.grid());
  for (int c = 0; c < scan.channels; ++c) {
    for_each_voxel(
        [&](std::size_t to, std::size_t from) { image.voxels[to] = scan.voxels[from * scan.channels + c]; });
    const Normaliser normaliser = fit_normaliser(image, normalisation);
    for (std::size_t i = 0; i < image.voxels.size(); ++i)
      voxels[i * scan.channels + c] = normaliser(image.voxels[i]);
  }
  Scan mirrored = scan;
  mirrored.voxels = scan.keep(std::move(voxels));
  mirrored.labels = scan.keep(std::move(labels));
  std::ranges::fill(mirrored.slices, SliceLabel::kClear);
  return mirrored;
}

}  // namespace

HealthyMirrors::HealthyMirrors(std::span<const Example> examples, Normalisation normalisation)
    : examples_(examples.begin(), examples.end()) {
  constexpr std::size_t kMostMirrors = 64;
  std::size_t bytes = 0;
  for (const Example& example : examples) {
    if (scans_.size() == kMostMirrors || bytes + example.scan->bytes() > kMostBytes) break;
    const auto columns = mirrored_columns(example);
    if (!columns) continue;
    bytes += scans_.emplace_back(mirror(example, *columns, normalisation)).bytes();
    examples_.emplace_back(scans_.back(), example.grade).is_mirror = true;
  }
}

}  // namespace gyrus
