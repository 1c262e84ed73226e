#pragma once

#include "base/voxel_encoding.h"
#include "kernels/crop_ops.h"
#include "kernels/portable/launcher.h"

namespace gyrus::portable {

// From a voxel to the next along an axis.
GYRUS_HD std::int64_t voxel_step(const op::VolumeEntry& volume, int axis) {
  return axis == 0 ? 1 : std::int64_t{volume.size[0]} * (axis == 1 ? 1 : volume.size[1]);
}

// The voxels round one pixel of a crop with kAxes = 2 or 3 axes, and their weights in a linear interpolation.
// Those off the volume weigh nothing.
template <int kAxes>
struct Footprint {
  static constexpr int kCorners = 1 << kAxes;
  std::int64_t voxel[kCorners];
  float weight[kCorners];

  // The pixel is (z, y, x) of an image of `size`.
  GYRUS_HD Footprint(const op::Crop& crop, const op::VolumeEntry& volume, int z, int y, int x,
                     const Shape& size) {
    const op::Anchor& anchor = crop.anchor;
    const float right = static_cast<float>(x) - static_cast<float>(size.w - 1) / 2 - anchor.pivot[0];
    const float down = static_cast<float>(y) - static_cast<float>(size.h - 1) / 2 - anchor.pivot[1];
    const float deep = static_cast<float>(z) - static_cast<float>(size.d - 1) / 2;
    const float middle_slice = static_cast<float>(anchor.slice) - (size.d % 2 == 0 ? 0.5F : 0);
    const int axes[] = {op::column_axis(anchor.normal), op::row_axis(anchor.normal), anchor.normal};
    voxel[0] = kAxes == 2 ? anchor.slice * voxel_step(volume, anchor.normal) : 0;
    weight[0] = 1;
    // Each axis doubles the corners so far: once for the voxel below the place, and once for that above.
    for (int a = 0; a < kAxes; ++a) {
      float offset = crop.turn[a][0] * right + crop.turn[a][1] * down;
      if (kAxes == 3) offset += crop.turn[a][2] * deep;
      const float place = a < 2 ? anchor.centre[a] + anchor.scale[a] * offset : middle_slice + offset;
      const float fraction = place - floorf(place);
      for (int above = 1; above >= 0; --above) {
        const int index = static_cast<int>(floorf(place)) + above;
        const bool exists = index >= 0 && index < volume.size[axes[a]];
        for (int corner = 0; corner < 1 << a; ++corner) {
          weight[corner + (above << a)] =
              exists ? weight[corner] * (above == 1 ? fraction : 1 - fraction) : 0;
          voxel[corner + (above << a)] = voxel[corner] + (exists ? index * voxel_step(volume, axes[a]) : 0);
        }
      }
    }
  }
};

// The channels of a voxel are read and augmented four at a time.
inline constexpr int kChannelGroup = 4;
using ChannelGroup = Pack<kChannelGroup>;

GYRUS_HD ChannelGroup load_channels(const op::VolumeEntry& volume, std::int64_t voxel, int first) {
  const std::int16_t* const stored = volume.voxels + voxel * volume.channels + first;
  if (volume.channels % kChannelGroup == 0) return load<kChannelGroup>(stored);
  ChannelGroup value;
  for (int lane = 0; lane < kChannelGroup; ++lane)
    value.lane[lane] = first + lane < volume.channels ? static_cast<float>(stored[lane]) : 0;
  return value;
}

// One pixel's channels from `first` on, `slice_offset` slices away from the footprint.
template <int kAxes>
GYRUS_HD ChannelGroup sample_channels(const op::Crop& crop, const op::VolumeEntry& volume,
                                      const Footprint<kAxes>& footprint, int slice_offset, int first) {
  const int normal = crop.anchor.normal, slice = crop.anchor.slice + slice_offset;
  if (kAxes == 2 && (slice < 0 || slice >= volume.size[normal])) return 0;
  ChannelGroup value = 0, gain, shift;
  for (int corner = 0; corner < footprint.kCorners; ++corner) {
    if (footprint.weight[corner] == 0) continue;  // all but one, unless the crop is warped
    const std::int64_t voxel = footprint.voxel[corner] + slice_offset * voxel_step(volume, normal);
    value += load_channels(volume, voxel, first) * footprint.weight[corner];
  }
  for (int lane = 0; lane < kChannelGroup; ++lane) {
    gain.lane[lane] = crop.gain[first + lane];
    shift.lane[lane] = crop.shift[first + lane];
  }
  // The background is exactly zero in prediction, so augmentation leaves it so.
  const auto z_score = value * kVoxelUnit;
  return if_equal(z_score, 0, 0, z_score * gain + shift);
}

template <class T, int kAxes, class Launcher>
void crop_images(const op::CropImages& settings, const Call& call, Launcher& launcher) {
  const auto* const crops = call.inputs[0].as<const op::Crop>();
  const auto* const volumes = call.inputs[1].as<const op::VolumeEntry>();
  const View<T> images(call.outputs[0]);
  const op::CropImages form = settings;
  const Shape size = images.shape;
  // On a GPU a thread takes one slice of a pixel, so that neighbouring threads write neighbouring bytes. The
  // host takes all of a pixel's slices, and finds their footprint once.
  const int layers = form.on_host ? form.slices : 1;
  const int layer_channels = size.c / form.slices;
  const bool stores_groups = form.stored_channels == layer_channels && !form.tagged &&
                             (layer_channels | images.pitch | call.outputs[0].offset) % kChannelGroup == 0;

  launcher.map(Scalars{size.with_channels(form.slices / layers)}, [=] GYRUS_BODY(Site<1> at) {
    const op::Crop& crop = crops[kAxes == 3 ? at.n / size.d : at.n];
    const op::VolumeEntry& volume = volumes[crop.anchor.volume];
    const Footprint<kAxes> footprint(crop, volume, kAxes == 3 ? at.n % size.d : 0, at.y, at.x, size);
    for (int layer = at.channel; layer < at.channel + layers; ++layer) {
      const int start = layer * layer_channels;
      for (int first = 0; first < form.stored_channels; first += kChannelGroup) {
        const auto value =
            sample_channels(crop, volume, footprint, layer - form.slices / 2, first) * form.scale;
        if (stores_groups) {
          store(images.address(at.pixel, start + first), value);
          continue;
        }
        for (int lane = 0; lane < kChannelGroup && first + lane < form.stored_channels; ++lane) {
          for (int channel = first + lane; channel < form.channels; channel += form.stored_channels)
            images.set_scalar(at.pixel, start + channel, value.lane[lane]);
        }
      }
      if (form.tagged) images.set_scalar(at.pixel, start + form.channels, volume.tag);
    }
  });
}

template <class T, class Launcher>
void run(const op::CropImages& settings, const Call& call, Launcher& launcher) {
  if (call.outputs[0].shape.d > 1) return crop_images<T, 3>(settings, call, launcher);
  crop_images<T, 2>(settings, call, launcher);
}

template <int kAxes, class Launcher>
void crop_targets(const op::CropTargets& settings, const Call& call, Launcher& launcher) {
  const auto* const crops = call.inputs[0].as<const op::Crop>();
  const auto* const volumes = call.inputs[1].as<const op::VolumeEntry>();
  const View<float> targets(call.outputs[0]);
  const op::CropTargets form = settings;
  const int cell = form.cell, channels = targets.shape.c;
  const Shape size = targets.shape.with_plane(targets.shape.h * cell, targets.shape.w * cell);

  launcher.map(Scalars{targets.shape.with_channels(1)}, [=] GYRUS_BODY(Site<1> at) {
    const op::Crop& crop = crops[kAxes == 3 ? at.n / size.d : at.n];
    const op::VolumeEntry& volume = volumes[crop.anchor.volume];
    // Sums of interpolation weights over the cell: the area, in pixels, that each kind of label covers.
    float* const marked = targets.address(at.pixel, 0);
    float unknown = 0, classless = 0, inside = 0, foreground = 0;
    for (int c = 0; c < channels; ++c) marked[c] = 0;
    for (int pixel = 0; pixel < cell * cell; ++pixel) {
      const Footprint<kAxes> footprint(crop, volume, kAxes == 3 ? at.n % size.d : 0,
                                       at.y * cell + pixel / cell, at.x * cell + pixel % cell, size);
      for (int corner = 0; corner < footprint.kCorners; ++corner) {
        const float weight = footprint.weight[corner];
        if (weight == 0) continue;
        const std::uint8_t label = volume.labels[footprint.voxel[corner]];
        if (is_inside(label)) inside += weight;
        if (is_unlabelled(label)) unknown += weight;
        if (class_of(label) == kAnyForeground) classless += weight;
        const std::uint32_t own = form.channels_of[label];
        if (own == 0) continue;
        foreground += weight;
        if (form.is_exclusive) marked[own] += weight;
        for (int c = 0; c < channels && !form.is_exclusive; ++c)
          marked[c] += (own >> c & 1) != 0 ? weight : 0;
      }
    }
    const auto area = static_cast<float>(cell * cell);
    if (form.is_exclusive) marked[0] = fmaxf(area - unknown - foreground, 0);
    const bool counts = unknown < area / 2 && (!form.is_inside_only || inside >= area / 2);
    const std::uint32_t open = form.never_known | (classless > 0 ? form.needs_class : 0) |
                               (crop.gain[form.input] == 0 ? form.needs_input : 0);
    for (int c = 0; c < channels; ++c) {
      const bool is_known = counts && (form.is_exclusive ? classless == 0 : (open >> c & 1) == 0);
      marked[c] = is_known ? marked[c] / (area - unknown) : -1;
    }
  });
}

template <class T, class Launcher>
void run(const op::CropTargets& settings, const Call& call, Launcher& launcher) {
  if (call.outputs[0].shape.d > 1) return crop_targets<3>(settings, call, launcher);
  crop_targets<2>(settings, call, launcher);
}

}  // namespace gyrus::portable
