#include "data/preparation/scan_labels.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "data/images/resample.h"

namespace gyrus {
namespace {

std::span<std::uint8_t> slice(Mask& mask, int z) {
  return std::span(mask.voxels).subspan(mask.grid.offset(0, 0, z), mask.grid.offset(0, 0, 1));
}

struct ResampledSlice {
  SliceLabel label = SliceLabel::kUnknown;
  float known_weight = 0;
};

// A slice takes the most telling label that fills half of it, or half of a source slice within it.
ResampledSlice resample_slice(const std::vector<SliceLabel>& slices, const Taps& taps, double ratio) {
  std::array<float, 4> weights{};
  const auto weight_of = [&](SliceLabel label) -> float& { return weights[static_cast<int>(label)]; };
  float total = 0;
  for (std::size_t i = 0; i < taps.weights.size(); ++i) {
    weight_of(slices[taps.first + i]) += taps.weights[i];
    total += taps.weights[i];
  }
  for (const SliceLabel label : {SliceLabel::kDrawn, SliceLabel::kTumour, SliceLabel::kClear}) {
    if (weight_of(label) < 0.499 * total / std::max(ratio, 1.0)) continue;
    return {label, weight_of(SliceLabel::kDrawn) + weight_of(SliceLabel::kClear)};
  }
  return {};
}

// A voxel has a flag if half of its known part has, which keeps the regions nested.
Mask resample_mask(const Mask& mask, const Grid& grid, const std::vector<ResampledSlice>& slices) {
  Mask result(grid);
  const auto add = [&](LabelBit bit) {
    Volume<float> share(mask.grid);
    std::ranges::transform(mask.voxels, share.voxels.begin(),
                           [&](std::uint8_t flags) { return (flags & bit) != 0 ? 1.0F : 0.0F; });
    share = resample(std::move(share), grid);
    // Enhancing tumour wins a tie with necrosis, and an unlabelled voxel has no other flag.
    const int keep = bit == kUnknown ? kUnknown : bit == kEnhancing ? ~kNecrosis : ~0;
    for (int z = 0; z < grid.size[2]; ++z) {
      const float* from = &share.at(0, 0, z);
      const float least = bit == kUnknown ? 1e-3F : 0.499F * slices[z].known_weight;
      for (std::uint8_t& flags : slice(result, z)) {
        if (*from++ > least) flags = (flags | bit) & keep;
      }
    }
  };
  for (const LabelBit bit : {kWhole, kCore, kNecrosis, kEnhancing}) add(bit);
  if (std::memchr(mask.voxels.data(), kUnknown, mask.voxels.size()) != nullptr) add(kUnknown);
  return result;
}

}  // namespace

SourceLabels read_source_labels(const Case& scan_case, const Grid& source, const LabelScheme& scheme,
                                Findings& findings) {
  SourceLabels labels{source};
  if (scan_case.mask)
    labels.mask = align_mask(read_mask(scan_case, scheme, findings), source, *scan_case.mask);
  labels.slices = label_slices(scan_case, source, labels.mask ? &*labels.mask : nullptr, findings);
  return labels;
}

ScanLabels resample_labels(const SourceLabels& source, const Grid& box, const Grid& grid) {
  Mask mask = source.mask ? realign(*source.mask, box) : Mask(box);
  const AxisMap to_source = match_voxels(box, source.grid).value();
  std::vector<SliceLabel> cropped(box.size[2]);
  for (int z = 0; z < box.size[2]; ++z) {
    // The box may reach a little past the image, where there is no tumour.
    const int own = to_source.start[2] + to_source.step[2] * z;
    const int nearest = std::clamp<int>(own, 0, std::ssize(source.slices) - 1);
    cropped[z] = own == nearest || source.slices[nearest] == SliceLabel::kUnknown ? source.slices[nearest]
                                                                                  : SliceLabel::kClear;
    if (!voxels_known(cropped[z])) std::ranges::fill(slice(mask, z), 0);
  }

  const double ratio = voxel_ratio(box, grid, 2);
  std::vector<ResampledSlice> slices;
  for (const Taps& taps : resampling_taps(box.size[2], grid.size[2], ratio))
    slices.push_back(resample_slice(cropped, taps, ratio));
  const bool resampled = ratio != 1 || voxel_ratio(box, grid, 0) != 1 || voxel_ratio(box, grid, 1) != 1;
  if (resampled) mask = source.mask ? resample_mask(mask, grid, slices) : Mask(grid);

  ScanLabels labels{std::move(mask)};
  for (int z = 0; z < grid.size[2]; ++z) {
    const auto voxels = slice(labels.mask, z);
    if (voxels_known(slices[z].label)) {
      std::uint8_t seen = 0;
#pragma omp simd reduction(| : seen)
      for (std::size_t i = 0; i < voxels.size(); ++i) seen |= voxels[i];
      labels.slices.push_back((seen & kWhole) != 0 ? SliceLabel::kDrawn
                              : seen == 0          ? SliceLabel::kClear
                                                   : SliceLabel::kUnknown);
    } else {
      std::ranges::fill(voxels, kUnknown);
      labels.slices.push_back(slices[z].label);
    }
  }
  return labels;
}

}  // namespace gyrus
