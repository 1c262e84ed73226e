#pragma once

#include "kernels/logit_ops.h"
#include "kernels/portable/crop.h"

namespace gyrus::portable {

// Unlike fminf and fmaxf, this leaves NaN as it is.
GYRUS_HD float clamped(float value, float low, float high) {
  return value < low ? low : value > high ? high : value;
}

// Where a voxel falls among a row (axis 0) or a column (axis 1) of logits.
struct Between {
  int low, high;
  float high_weight;

  GYRUS_HD Between(const op::Crop& crop, int axis, int voxel, int cells, int cell) {
    const op::Anchor& anchor = crop.anchor;
    const float offset =
        (static_cast<float>(voxel) - anchor.centre[axis]) / anchor.scale[axis] / crop.turn[axis][axis];
    const auto last = static_cast<float>(cells - 1);
    const float place = clamped((offset + anchor.pivot[axis]) / static_cast<float>(cell) + last / 2, 0, last);
    low = static_cast<int>(place);
    high = low + 1 < cells ? low + 1 : low;
    high_weight = place - static_cast<float>(low);
  }
  GYRUS_HD float mix(float at_low, float at_high) const { return at_low + high_weight * (at_high - at_low); }
};

template <class T>
GYRUS_HD float interpolate(const View<T>& map, int image, const Between& row, const Between& column,
                           int channel) {
  const float nearest = map.scalar(map.pixel(image, row.low, column.low), channel);
  if (row.high_weight == 0 && column.high_weight == 0) return nearest;  // always, with cells of one pixel
  return row.mix(column.mix(nearest, map.scalar(map.pixel(image, row.low, column.high), channel)),
                 column.mix(map.scalar(map.pixel(image, row.high, column.low), channel),
                            map.scalar(map.pixel(image, row.high, column.high), channel)));
}

// The outputs of both ops.
struct LogitSums {
  View<float> weights, logits, flips;

  explicit LogitSums(const Call& call)
      : weights(call.outputs[0]),
        logits(call.outputs[1]),
        flips(call.outputs.size() > 2 ? call.outputs[2] : Operand()) {}

  GYRUS_HD void add(std::int64_t index, float logit, float flip) const {
    const float weight = flips ? log1pf(expf(clamped(-flip, -10, 50))) : 1;
    const float before = weights.data[index];
    logits.data[index] = (before == 0 ? 0 : logits.data[index]) + weight * logit;
    if (flips) flips.data[index] = (before == 0 ? 0 : flips.data[index]) + weight * flip;
    weights.data[index] = before + weight;
  }
};

// Each voxel belongs to one site, so no atomics are needed and the sums repeat exactly. Site (y, x) takes
// voxel (y, x) of its slice and, if the slice is larger than the map of logits, every h-th and w-th after it.
template <class T, class Launcher>
void run(const op::AddLogits& settings, const Call& call, Launcher& launcher) {
  const auto* const crops = call.inputs[0].as<const op::Crop>();
  const auto* const volumes = call.inputs[1].as<const op::VolumeEntry>();
  const View<T> logits(call.inputs[2]), flips(call.inputs.size() > 3 ? call.inputs[3] : Operand());
  const LogitSums sums(call);
  const op::AddLogits form = settings;
  const Shape shape = logits.shape;
  launcher.map(Scalars{shape.with_channels(1)}, [=] GYRUS_BODY(Site<1> at) {
    const op::Anchor& anchor = crops[at.n].anchor;
    // The first image of a slice adds its mirror image too.
    if (anchor.slice < 0 || (at.n > 0 && crops[at.n - 1].anchor.slice == anchor.slice)) return;
    const op::VolumeEntry& volume = volumes[anchor.volume];
    const int across = op::column_axis(anchor.normal), along = op::row_axis(anchor.normal);
    for (int v = at.y; v < volume.size[along]; v += shape.h) {
      for (int u = at.x; u < volume.size[across]; u += shape.w) {
        const std::int64_t voxel = anchor.slice * voxel_step(volume, anchor.normal) +
                                   v * voxel_step(volume, along) + u * voxel_step(volume, across);
        if (!is_inside(volume.labels[voxel])) continue;
        for (int image = at.n; image < shape.n && crops[image].anchor.slice == anchor.slice; ++image) {
          const Between column(crops[image], 0, u, shape.w, form.cell);
          const Between row(crops[image], 1, v, shape.h, form.cell);
          const float background = form.is_exclusive ? interpolate(logits, image, row, column, 0) : 0;
          for (int target = 0; target < form.targets; ++target) {
            const int channel = form.channels[target];
            sums.add(voxel * form.targets + target,
                     interpolate(logits, image, row, column, channel) - background,
                     flips ? interpolate(flips, image, row, column, channel) : 0);
          }
        }
      }
    }
  });
}

template <class T, class Launcher>
void run(const op::MeanLogits& settings, const Call& call, Launcher& launcher) {
  const LogitSums sums(call);
  const float background = settings.background;
  launcher.map(Packs{sums.weights.shape}, [=] GYRUS_BODY(auto at) {
    const auto weight = sums.weights(at);
    sums.logits.set(at, if_equal(weight, 0, background, sums.logits(at) / weight));
    if (sums.flips) sums.flips.set(at, if_equal(weight, 0, background, sums.flips(at) / weight));
    sums.weights.set(at, 0);
  });
}

}  // namespace gyrus::portable
