#pragma once

#include "base/random.h"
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

// Turns the crop by `angle` in the plane of two of its axes.
GYRUS_HD void rotate(op::Crop& crop, int first, int second, float angle) {
  for (int column = 0; column < 3; ++column) {
    const float a = crop.turn[first][column], b = crop.turn[second][column];
    crop.turn[first][column] = cosf(angle) * a - sinf(angle) * b;
    crop.turn[second][column] = sinf(angle) * a + cosf(angle) * b;
  }
}

GYRUS_HD void augment(op::Crop& crop, const op::Augmentation& most, Random random) {
  op::Anchor& anchor = crop.anchor;
  const float warp = random.uniform() < most.warp_share ? 1 : 0;
  const float angle = warp * random.uniform(-most.rotation, most.rotation);
  const float zoom = 1 + warp * random.uniform(-most.zoom, most.zoom);
  const auto sign_along = [&](int axis) { return most.mirrors[axis] && random.below(2) == 1 ? -1.0F : 1.0F; };
  crop.turn[0][0] = sign_along(op::column_axis(anchor.normal)) * zoom;
  crop.turn[1][1] = sign_along(op::row_axis(anchor.normal)) * zoom;
  rotate(crop, 0, 1, angle);
  for (int axis = 0; axis < 2; ++axis)
    anchor.centre[axis] += rintf(random.uniform(-most.jitter, most.jitter)) * anchor.scale[axis];
  for (int channel = 0; channel < op::kMostChannels; ++channel) {
    crop.gain[channel] = 1 + random.uniform(-most.gain, most.gain);
    crop.shift[channel] = random.uniform(-most.shift, most.shift);
  }
  crop.turn[2][2] = sign_along(anchor.normal);
  if (most.tilt == 0) return;
  crop.turn[2][2] *= zoom;
  for (int axis = 0; axis < 2; ++axis) rotate(crop, axis, 2, warp * random.uniform(-most.tilt, most.tilt));
}

GYRUS_HD void drop_channels(op::Crop& crop, const op::Augmentation& most, Random random) {
  const std::uint32_t present = ~crop.anchor.absent;
  std::uint64_t kept = present;
  if (random.uniform() < most.drop_share && (present & most.keeps_one_of) != 0) {
    kept = 0;
    while ((kept & most.keeps_one_of) == 0) kept = random.bits() & present;
  }
  for (int channel = 0; channel < most.channels; ++channel) {
    if ((kept >> channel & 1) == 0) crop.gain[channel] = crop.shift[channel] = 0;
  }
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

    crops[at.n] = anchor;
    augment(crops[at.n], draw.augmentation, Random(draw.seed, turn, at.n));
    if (draw.augmentation.keeps_one_of != 0)
      drop_channels(crops[at.n], draw.augmentation, Random(draw.seed + 1, turn, at.n));
    top_k[at.n] = anchor.top_k;
    labels.set(at, static_cast<float>(anchor.top_k > 0 ? 1 : anchor.top_k));
  });
}

}  // namespace gyrus::portable
