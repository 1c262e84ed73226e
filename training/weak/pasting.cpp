#include "training/weak/pasting.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "data/parallel.h"
#include "data/region.h"

namespace gyrus {
namespace {

constexpr std::size_t kMostCopies = 32;
// The tumour comes with this many voxels of the tissue round it, which fade into the host's.
constexpr int kMargin = 4;

// For each voxel, 1 in the tumour, falling to 0 just beyond the margin. Distances are along the axes.
std::vector<float> nearness(const Example& donor) {
  const Index3& size = donor.scan->size;
  std::vector<float> near(donor.labels.size());
  std::ranges::transform(donor.labels, near.begin(), [](std::uint8_t label) { return is_foreground(label); });
  std::int64_t stride = 1;
  for (int axis = 0; axis < 3; stride *= size[axis++]) {
    const auto spread = [&](std::int64_t from, std::int64_t to) {
      near[to] = std::max(near[to], near[from] - 1.0F / (kMargin + 1));
    };
    const auto has_previous = [&](std::int64_t i) { return i / stride % size[axis] > 0; };
    for (std::int64_t i = 0; i < std::ssize(near); ++i) {
      if (has_previous(i)) spread(i - stride, i);
    }
    for (std::int64_t i = std::ssize(near) - 1; i >= 0; --i) {
      if (has_previous(i)) spread(i, i - stride);
    }
  }
  return near;
}

// Both scans are cropped to their brains, so equal shares of their sides are about the same anatomy.
Affine host_to_donor(const Index3& host, const Index3& donor, Random& random) {
  const double zoom = random.uniform(0.85F, 1.3F);
  Vector3 scale{}, shift{};
  for (int a = 0; a < 3; ++a) {
    scale[a] = zoom * donor[a] / host[a] * (a == 0 && random.below(2) == 1 ? -1 : 1);
    shift[a] = donor[a] * (0.5 + random.uniform(-0.08F, 0.08F)) - scale[a] * host[a] / 2;
  }
  return Affine::scaling(scale, shift);
}

Scan paste(const Example& host, const Example& donor, Random random) {
  const Scan &into = *host.scan, &from = *donor.scan;
  const std::vector<float> near = nearness(donor);
  const Grid donor_grid = from.grid();
  const Affine to_donor = host_to_donor(into.size, from.size, random);
  std::vector<float> gains(into.channels, random.uniform(0.6F, 1.2F));
  for (float& gain : gains) gain *= random.uniform(0.8F, 1.2F);

  std::vector<std::int16_t> voxels = into.voxels.to_vector();
  std::vector<std::uint8_t> labels = host.labels.to_vector();
  Scan copy = into;
  copy.slices = host.slices;
  for (std::int64_t i = 0; i < std::ssize(labels); ++i) {
    const std::int64_t row = i / into.size[0], z = row / into.size[1];
    const Vector3 place = to_donor({1.0 * (i % into.size[0]), 1.0 * (row % into.size[1]), 1.0 * z});
    const auto is_within = [&](int a) { return place[a] >= 0 && place[a] < from.size[a]; };
    if (!is_inside(labels[i]) || !is_within(0) || !is_within(1) || !is_within(2)) continue;
    const std::int64_t j = donor_grid.offset(place[0], place[1], place[2]);
    if (near[j] <= 0 || !is_inside(donor.labels[j])) continue;

    const float share = std::min(2 * near[j], 1.0F);
    for (int c = 0; c < into.channels; ++c) {
      std::int16_t& value = voxels[i * into.channels + c];
      const float mixed =
          std::lerp(static_cast<float>(value), gains[c] * from.voxels[j * into.channels + c], share);
      if (value != 0) value = static_cast<std::int16_t>(std::clamp(mixed, -32767.0F, 32767.0F));
    }
    // Where the two are mixed, a label holds only if neither has tumour.
    const bool are_both_clear = labels[i] == kInside && donor.labels[j] == kInside;
    labels[i] = share == 1 || are_both_clear ? donor.labels[j] : kInside | kUnlabelled;
    if (is_foreground(labels[i]) && copy.slices[z] == SliceLabel::kClear) copy.slices[z] = SliceLabel::kDrawn;
  }
  copy.voxels = into.keep(std::move(voxels));
  copy.labels = into.keep(std::move(labels));
  return copy;
}

}  // namespace

std::vector<Scan> paste_tumours(std::span<const Example> examples, std::uint64_t seed) {
  std::vector<const Example*> donors, hosts;
  for (const Example& example : examples) {
    hosts.push_back(&example);
    if (std::ranges::contains(example.slices, SliceLabel::kDrawn)) donors.push_back(&example);
  }
  Random random(seed);
  random.shuffle(hosts);
  random.shuffle(donors);
  std::vector<std::pair<const Example*, const Example*>> pairs;  // host, donor
  for (std::size_t i = 0; i < std::min(hosts.size(), kMostCopies) && !donors.empty(); ++i) {
    const Example *const host = hosts[i], *const donor = donors[i % donors.size()];
    // A tumour would be missing from any channel that its donor lacks.
    const auto is_given = [&](const auto& channel) { return donor->scan->hashes.contains(channel.first); };
    if (std::ranges::all_of(host->scan->hashes, is_given)) pairs.emplace_back(host, donor);
  }
  std::vector<Scan> copies(pairs.size());
  parallel_for(pairs.size(),
               [&](int i) { copies[i] = paste(*pairs[i].first, *pairs[i].second, Random(seed, i)); });
  return copies;
}

}  // namespace gyrus
