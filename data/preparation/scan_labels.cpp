#include "data/preparation/scan_labels.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "data/images/resample.h"
#include "data/parallel.h"

namespace gyrus {
namespace {

std::span<std::uint8_t> slice(Mask& mask, int z) {
  return std::span(mask.voxels).subspan(mask.grid.offset(0, 0, z), mask.grid.offset(0, 0, 1));
}

struct ResampledSlice {
  SliceLabel label = SliceLabel::kUnknown;
  float known_weight = 0;
};

// A new slice is drawn, has foreground or is clear, in that order of preference, if slices of that kind fill
// half of it or half of one source slice within it.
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

// A voxel lies in each part of a tumour that holds half of it, which keeps the regions nested.
Mask resample_tumour(const Mask& mask, const Grid& grid, const std::vector<ResampledSlice>& slices) {
  Mask result(grid);
  const auto add = [&](std::uint8_t bit) {
    Volume<float> share(mask.grid);
    std::ranges::transform(mask.voxels, share.voxels.begin(),
                           [&](std::uint8_t flags) { return (flags & bit) != 0 ? 1.0F : 0.0F; });
    share = resample(std::move(share), grid);
    // Enhancing tumour wins a tie with necrosis, and an unlabelled voxel has no other flag.
    const int keep = bit == kUnlabelled ? kUnlabelled : bit == kEnhancing ? ~kNecrosis : ~0;
    for (int z = 0; z < grid.size[2]; ++z) {
      const float* from = &share.at(0, 0, z);
      const float least = bit == kUnlabelled ? 1e-3F : 0.499F * slices[z].known_weight;
      for (std::uint8_t& flags : slice(result, z)) {
        if (*from++ > least) flags = (flags | bit) & keep;
      }
    }
  };
  for (const TumourBit bit : {kWhole, kCore, kNecrosis, kEnhancing}) add(bit);
  if (std::memchr(mask.voxels.data(), kUnlabelled, mask.voxels.size()) != nullptr) add(kUnlabelled);
  return result;
}

// A voxel takes the class that fills most of it, and is unknown if any of it is. `slices` are the source's.
Mask resample_classes(const Mask& mask, const Grid& grid, const std::vector<SliceLabel>& slices) {
  std::array<std::vector<Taps>, 3> taps;
  for (int a = 0; a < 3; ++a)
    taps[a] = resampling_taps(mask.grid.size[a], grid.size[a], voxel_ratio(mask.grid, grid, a));
  Mask result(grid);
  parallel_for(grid.size[2], [&](int z) {
    std::array<float, 256> shares{};
    std::vector<std::uint8_t> present;
    const auto add_row = [&](const std::uint8_t* row, const Taps& along, float weight) {
      for (std::size_t i = 0; i < along.weights.size(); ++i) {
        const std::uint8_t label = row[along.first + i];
        if (shares[label] == 0) present.push_back(label);
        shares[label] += weight * along.weights[i];
      }
    };
    for (std::int64_t pixel = 0; pixel < grid.offset(0, 0, 1); ++pixel) {
      const Taps &across = taps[0][pixel % grid.size[0]], &down = taps[1][pixel / grid.size[0]],
                 &deep = taps[2][z];
      for (int k = 0; k < std::ssize(deep.weights); ++k) {
        for (int j = 0; j < std::ssize(down.weights) && voxels_known(slices[deep.first + k]); ++j)
          add_row(&mask.at(0, down.first + j, deep.first + k), across, deep.weights[k] * down.weights[j]);
      }
      std::uint8_t best = 0;
      for (const std::uint8_t label : present)
        best = shares[label] >= shares[best] && label != 0 ? label : best;
      result.voxels[grid.offset(0, 0, z) + pixel] = shares[kUnlabelled] > 1e-3F ? kUnlabelled : best;
      for (; !present.empty(); present.pop_back()) shares[present.back()] = 0;
    }
  });
  return result;
}

}  // namespace

SourceLabels read_source_labels(const Case& scan_case, const Grid& source, const LabelScheme& scheme,
                                Findings& findings, const ByChannel<Alignment>& alignments) {
  SourceLabels labels{.grid = source, .is_tumour = scheme.is_tumour};
  if (scan_case.mask)
    labels.mask = move_mask(read_mask(scan_case, scheme, findings), source, alignments, *scan_case.mask);
  labels.slices = label_slices(scan_case, source, labels.mask ? &*labels.mask : nullptr, findings);
  return labels;
}

ScanLabels resample_labels(const SourceLabels& source, const Grid& box, const Grid& grid) {
  Mask mask = source.mask ? realign(*source.mask, box) : Mask(box);
  const AxisMap to_source = match_voxels(box, source.grid).value();
  std::vector<SliceLabel> cropped(box.size[2]);
  for (int z = 0; z < box.size[2]; ++z) {
    // The box may reach a little past the image, where there is only background.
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
  if (resampled && !source.mask) {
    mask = Mask(grid);
  } else if (resampled) {
    mask = source.is_tumour ? resample_tumour(mask, grid, slices) : resample_classes(mask, grid, cropped);
  }

  ScanLabels labels{std::move(mask)};
  for (int z = 0; z < grid.size[2]; ++z) {
    const auto voxels = slice(labels.mask, z);
    if (voxels_known(slices[z].label)) {
      labels.slices.push_back(is_background(voxels)                        ? SliceLabel::kClear
                              : std::ranges::any_of(voxels, is_foreground) ? SliceLabel::kDrawn
                                                                           : SliceLabel::kUnknown);
    } else {
      std::ranges::fill(voxels, kUnlabelled);
      labels.slices.push_back(slices[z].label);
    }
  }
  return labels;
}

}  // namespace gyrus
