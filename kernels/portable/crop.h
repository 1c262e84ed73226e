#pragma once

#include "base/random.h"
#include "base/voxel_encoding.h"
#include "kernels/crop_ops.h"
#include "kernels/ops.h"
#include "kernels/portable/launcher.h"

namespace gyrus::portable {

// Where `index` lands in the shuffle of [0, count) that `key` picks, with no table. The rounds permute the
// next power of two; repeating them until the result is in range permutes the range.
GYRUS_HD std::uint32_t shuffled(std::uint32_t index, std::uint32_t count, std::uint64_t key) {
  int bits = 1;
  while ((count - 1) >> bits != 0) ++bits;
  const std::uint32_t mask = (1U << bits) - 1;
  do {
    Random rounds(key);
    for (int round = 0; round < 4; ++round) {
      const std::uint64_t draw = rounds.bits();
      index =
          (index * (static_cast<std::uint32_t>(draw) | 1) + static_cast<std::uint32_t>(draw >> 32)) & mask;
      index ^= index >> ((bits + 1) / 2);
    }
  } while (index >= count);
  return index;
}

GYRUS_HD op::Crop augment(const op::Anchor& anchor, const op::Augmentation& most, Random random) {
  op::Crop crop{anchor};
  const float warp = random.uniform() < most.warp_share ? 1 : 0;
  const float angle = warp * random.uniform(-most.rotation, most.rotation);
  const float zoom = 1 + warp * random.uniform(-most.zoom, most.zoom);
  const float across = most.flip_columns && random.below(2) == 1 ? -zoom : zoom;
  const float down = most.flip_rows && random.below(2) == 1 ? -zoom : zoom;
  crop.turn[0][0] = cosf(angle) * across;
  crop.turn[0][1] = -sinf(angle) * down;
  crop.turn[1][0] = sinf(angle) * across;
  crop.turn[1][1] = cosf(angle) * down;
  for (int axis = 0; axis < 2; ++axis) {
    crop.anchor.centre[axis] += rintf(random.uniform(-most.jitter, most.jitter)) * anchor.scale[axis];
  }
  for (int channel = 0; channel < op::kVoxelChannels; ++channel) {
    crop.gain[channel] = 1 + random.uniform(-most.gain, most.gain);
    crop.shift[channel] = random.uniform(-most.shift, most.shift);
  }
  return crop;
}

template <class T, class Launcher>
void run(const op::DrawCrops& settings, const Call& call, Launcher& launcher) {
  const auto* const anchors = call.inputs[0].as<const op::Anchor>();
  const auto* const state = call.inputs[1].as<const op::StepState>();
  auto* const crops = call.outputs[0].as<op::Crop>();
  auto* const top_k = call.outputs[1].as<std::int32_t>();
  const View<float> labels(call.outputs[2]);
  const op::DrawCrops draw = settings;
  launcher.map(Scalars{labels.shape}, [=] GYRUS_BODY(Site<1> at) {
    int index = 0, place = at.n;
    while (place >= draw.pools[index].share) place -= draw.pools[index++].share;
    const op::AnchorPool pool = draw.pools[index];
    const std::int64_t turn = std::int64_t{state->step} * draw.part.count + draw.part.index;
    const std::int64_t drawn = turn * pool.share + place;
    const std::uint64_t pass_key = Random(~draw.seed, index, drawn / pool.count).bits();
    const op::Anchor& anchor = anchors[pool.first + shuffled(drawn % pool.count, pool.count, pass_key)];

    crops[at.n] = augment(anchor, draw.augmentation, Random(draw.seed, turn, at.n));
    top_k[at.n] = anchor.top_k;
    labels.set(at, static_cast<float>(anchor.top_k > 0 ? 1 : anchor.top_k));
  });
}

// From a voxel to the next along an axis.
GYRUS_HD std::int64_t voxel_step(const op::VolumeEntry& volume, int axis) {
  return axis == 0 ? 1 : std::int64_t{volume.size[0]} * (axis == 1 ? 1 : volume.size[1]);
}

// The four voxels round one pixel of a crop, with their bilinear weights. Those off the volume weigh nothing.
struct Footprint {
  std::int64_t voxel[4];  // in the anchor's slice
  float weight[4];
  std::int64_t slice_step;

  GYRUS_HD Footprint(const op::Crop& crop, const op::VolumeEntry& volume, int y, int x, int height,
                     int width) {
    const op::Anchor& anchor = crop.anchor;
    const float right = static_cast<float>(x) - static_cast<float>(width - 1) / 2 - anchor.pivot[0];
    const float down = static_cast<float>(y) - static_cast<float>(height - 1) / 2 - anchor.pivot[1];
    const float u = anchor.centre[0] + anchor.scale[0] * (crop.turn[0][0] * right + crop.turn[0][1] * down);
    const float v = anchor.centre[1] + anchor.scale[1] * (crop.turn[1][0] * right + crop.turn[1][1] * down);
    const float u0 = floorf(u), v0 = floorf(v);

    const int across = op::column_axis(anchor.normal), along = op::row_axis(anchor.normal);
    const std::int64_t column_step = voxel_step(volume, across), row_step = voxel_step(volume, along);
    slice_step = voxel_step(volume, anchor.normal);
    for (int corner = 0; corner < 4; ++corner) {
      const int column = static_cast<int>(u0) + corner % 2, row = static_cast<int>(v0) + corner / 2;
      const bool inside = column >= 0 && column < volume.size[across] && row >= 0 && row < volume.size[along];
      weight[corner] =
          inside ? (corner % 2 == 1 ? u - u0 : 1 - (u - u0)) * (corner / 2 == 1 ? v - v0 : 1 - (v - v0)) : 0;
      voxel[corner] = anchor.slice * slice_step + (inside ? column * column_step + row * row_step : 0);
    }
  }
};

GYRUS_HD Pack<op::kVoxelChannels> load_voxel(const op::VolumeEntry& volume, std::int64_t voxel) {
  const std::int16_t* const stored = volume.voxels + voxel * volume.channels;
  if (volume.channels == op::kVoxelChannels) return load<op::kVoxelChannels>(stored);
  Pack<op::kVoxelChannels> value;
  for (int channel = 0; channel < op::kVoxelChannels; ++channel)
    value.lane[channel] = channel < volume.channels ? static_cast<float>(stored[channel]) : 0;
  return value;
}

template <class T, class Launcher>
void run(const op::CropImages& settings, const Call& call, Launcher& launcher) {
  const auto* const crops = call.inputs[0].as<const op::Crop>();
  const auto* const volumes = call.inputs[1].as<const op::VolumeEntry>();
  const View<T> images(call.outputs[0]);
  const op::CropImages form = settings;
  // On a GPU a thread takes one layer of a pixel, so that neighbouring threads write neighbouring bytes. The
  // host takes all of a pixel's layers, and finds their footprint once.
  const int layers = form.on_host ? form.depth : 1;
  const int layer_channels = images.shape.c / form.depth;
  const bool stores_packs = form.modalities == op::kVoxelChannels && form.channels == op::kVoxelChannels &&
                            !form.tagged && (images.pitch | call.outputs[0].offset) % op::kVoxelChannels == 0;
  launcher.map(Scalars{images.shape.with_channels(form.depth / layers)}, [=] GYRUS_BODY(Site<1> at) {
    const op::Crop& crop = crops[at.n];
    const op::VolumeEntry& volume = volumes[crop.anchor.volume];
    const Footprint footprint(crop, volume, at.y, at.x, images.shape.h, images.shape.w);
    Pack<op::kVoxelChannels> gain, shift;
    for (int channel = 0; channel < op::kVoxelChannels; ++channel) {
      gain.lane[channel] = crop.gain[channel];
      shift.lane[channel] = crop.shift[channel];
    }
    for (int layer = at.channel; layer < at.channel + layers; ++layer) {
      const int offset = layer - form.depth / 2, slice = crop.anchor.slice + offset;
      Pack<op::kVoxelChannels> value = 0;
      const bool is_inside = slice >= 0 && slice < volume.size[crop.anchor.normal];
      for (int corner = 0; corner < 4 && is_inside; ++corner) {
        if (footprint.weight[corner] == 0) continue;  // three of the four, unless the crop is warped
        const std::int64_t voxel = footprint.voxel[corner] + offset * footprint.slice_step;
        value += load_voxel(volume, voxel) * footprint.weight[corner];
      }
      // The background is exactly zero in prediction, so augmentation leaves it so.
      const auto z_score = value * kVoxelUnit;
      value = if_equal(z_score, 0, 0, z_score * gain + shift) * form.scale;
      int written = layer * layer_channels;
      if (stores_packs) {
        store(images.address(at.pixel, written), value);
        continue;
      }
      for (int first = 0; first < form.channels; first += form.modalities) {
        for (int source = 0; source < op::kVoxelChannels; ++source) {
          if (source < form.modalities && first + source < form.channels)
            images.set_scalar(at.pixel, written++, value.lane[source]);
        }
      }
      if (form.tagged) images.set_scalar(at.pixel, written, volume.tag);
    }
  });
}

template <class T, class Launcher>
void run(const op::CropTargets& settings, const Call& call, Launcher& launcher) {
  const auto* const crops = call.inputs[0].as<const op::Crop>();
  const auto* const volumes = call.inputs[1].as<const op::VolumeEntry>();
  const View<float> targets(call.outputs[0]);
  const op::CropTargets form = settings;
  launcher.map(Scalars{targets.shape.with_channels(1)}, [=] GYRUS_BODY(Site<1> at) {
    const op::Crop& crop = crops[at.n];
    const op::VolumeEntry& volume = volumes[crop.anchor.volume];
    const int cell = form.cell;
    float unknown = 0, outlined = 0, brain = 0, marked[op::kMaxTargets] = {};
    for (int pixel = 0; pixel < cell * cell; ++pixel) {
      const Footprint footprint(crop, volume, at.y * cell + pixel / cell, at.x * cell + pixel % cell,
                                targets.shape.h * cell, targets.shape.w * cell);
      for (int corner = 0; corner < 4; ++corner) {
        const std::uint8_t label = volume.labels[footprint.voxel[corner]];
        const float weight = footprint.weight[corner];
        if ((label & kBrain) != 0) brain += weight;
        if ((label & kUnknown) != 0) {
          unknown += weight;
          continue;
        }
        if ((label & kOutlineOnly) != 0) outlined += weight;
        for (int target = 0; target < op::kMaxTargets; ++target) {
          if ((label & form.bits[target]) != 0) marked[target] += weight;
        }
      }
    }
    const auto area = static_cast<float>(cell * cell);
    const bool counts = unknown < area / 2 && (!form.brain_only || brain >= area / 2);
    for (int target = 0; target < targets.shape.c; ++target) {
      const bool is_inner = (form.bits[target] & (kWhole | kBrain)) == 0;
      const bool known = counts && form.bits[target] != 0 && !(is_inner && outlined > 0);
      targets.set_scalar(at.pixel, target, known ? marked[target] / (area - unknown) : -1);
    }
  });
}

}  // namespace gyrus::portable
