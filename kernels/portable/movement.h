#pragma once

#include "kernels/ops.h"
#include "kernels/portable/launcher.h"
#include "kernels/portable/norm.h"
#include "kernels/portable/resample.h"

namespace gyrus::portable {

GYRUS_HD int clamp_index(int index, int size) { return index < 0 ? 0 : index < size ? index : size - 1; }

template <class T, class Launcher>
void run(const op::Pad& settings, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]), y(call.outputs[0]);
  const int margin = settings.margin;
  launcher.map(Packs{y.shape}, [=] GYRUS_BODY(auto at) {
    y.set(at,
          x(at, x.pixel(at.n, clamp_index(at.y - margin, x.shape.h), clamp_index(at.x - margin, x.shape.w))));
  });
}

// The padded positions that repeat one input.
GYRUS_HD Span repeats_of(int input, int size, int margin) {
  const int padded = size + 2 * margin;
  return {input == 0 ? 0 : input + margin, input == size - 1 ? padded : input + margin, padded};
}

template <class T, class Launcher>
void run(const op::PadGradient& settings, const Call& call, Launcher& launcher) {
  const View<T> dy(call.inputs[0]), dx(call.outputs[0]);
  const int margin = settings.margin;
  launcher.map(Packs{dx.shape}, [=] GYRUS_BODY(auto at) {
    dx.set(at, sum_over(dy, at, repeats_of(at.y, dx.shape.h, margin), repeats_of(at.x, dx.shape.w, margin)));
  });
}

// Copies `count` channels, from `from` in the source to `to` in the target.
template <class T, class Launcher>
void copy_channels(View<T> source, int from, View<T> target, int to, int count, Launcher& launcher) {
  launcher.split_packs_at(from | to);
  launcher.map(Packs{source.shape.with_channels(count)}, [=] GYRUS_BODY(auto at) {
    auto read = at, write = at;
    read.channel += from;
    write.channel += to;
    target.set(write, source(read));
  });
}

template <class T, class Launcher>
void run(const op::Concat&, const Call& call, Launcher& launcher) {
  const View<T> a(call.inputs[0]), b(call.inputs[1]), y(call.outputs[0]);
  copy_channels(a, 0, y, 0, a.shape.c, launcher);
  copy_channels(b, 0, y, a.shape.c, b.shape.c, launcher);
}

template <class T, class Launcher>
void run(const op::Slice& settings, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]), y(call.outputs[0]);
  copy_channels(x, settings.first, y, 0, y.shape.c, launcher);
}

template <class T, class Launcher>
void run(const op::SliceGradient& settings, const Call& call, Launcher& launcher) {
  const View<T> dy(call.inputs[0]), dx(call.outputs[0]);
  launcher.map(Packs{dx.shape}, [=] GYRUS_BODY(auto at) { dx.set(at, 0); });
  copy_channels(dy, 0, dx, settings.first, dy.shape.c, launcher);
}

template <class T, class Launcher>
void run(const op::Unfold& settings, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]), y(call.outputs[0]);
  const int step = settings.step, windows = y.shape.n / x.shape.n;
  launcher.split_packs_at(step);
  launcher.map(Packs{y.shape}, [=] GYRUS_BODY(auto at) {
    auto source = at;
    source.channel += at.n % windows * step;
    y.set(at, x(source, x.pixel(at.n / windows, at.y, at.x)));
  });
}

template <class T, class Launcher>
void run(const op::Fold& settings, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]), y(call.outputs[0]);
  const int step = settings.step, windows = x.shape.n / y.shape.n;
  const Normaliser norm(call.fused.input_moments, call.fused.input_gamma, call.fused.input_beta);
  launcher.split_packs_at(step | x.shape.c);
  launcher.map(Packs{y.shape}, [=] GYRUS_BODY(auto at) {
    typename decltype(at)::Values total = 0;
    auto source = at;
    for (int window = 0; window < windows && source.channel >= 0; ++window, source.channel -= step) {
      if (source.channel >= x.shape.c) continue;
      const auto value = x(source, x.pixel(at.n * windows + window, at.y, at.x));
      total += norm.moments ? relu(norm.rescale(source, norm.standardise(source, value))) : value;
    }
    y.set(at, total);
  });
}

}  // namespace gyrus::portable
