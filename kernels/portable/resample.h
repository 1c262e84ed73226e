#pragma once

#include "kernels/ops.h"
#include "kernels/portable/launcher.h"

// Pooling and upsampling. A gradient kernel visits each input, and sums over the outputs that it contributed
// to. So no two threads write the same place, and none needs atomic additions.
namespace gyrus::portable {

// Positions along one axis, first and last included.
struct Span {
  int first, last;

  GYRUS_HD Span(int from, int to, int size) : first(from < 0 ? 0 : from), last(to < size ? to : size - 1) {}
};

// The inputs in the window of one output.
GYRUS_HD Span window_inputs(const op::PoolWindow& window, int extent, int output, int size) {
  const int start = output * window.stride - window.padding;
  return {start, start + extent - 1, size};
}

// The outputs whose windows hold one input.
GYRUS_HD Span window_outputs(const op::PoolWindow& window, int extent, int input, int size) {
  const int padded = input + window.padding;
  if (window.stride == 2) return {((padded - extent) >> 1) + 1, padded >> 1, size};  // spares two divisions
  return {padded < extent ? 0 : (padded - extent) / window.stride + 1, padded / window.stride, size};
}

GYRUS_HD float place_in_window(const op::PoolWindow& window, int y, int x, int output_y, int output_x) {
  const int row = y + window.padding - output_y * window.stride;
  return static_cast<float>(row * window.width + x + window.padding - output_x * window.stride);
}

template <class T, class Launcher>
void run(const op::MaxPool& settings, const Call& call, Launcher& launcher) {
  const op::PoolWindow window = settings;
  const View<T> x(call.inputs[0]), y(call.outputs[0]);
  const View<std::uint8_t> places(call.outputs[1]);
  launcher.map(Packs{y.shape}, [=] GYRUS_BODY(auto at) {
    const Span rows = window_inputs(window, window.height, at.y, x.shape.h);
    const Span columns = window_inputs(window, window.width, at.x, x.shape.w);
    typename decltype(at)::Values best = -INFINITY, place = 0;
    auto poison = place;  // becomes NaN after any value that is not finite, which a comparison would hide
    for (int row = rows.first; row <= rows.last; ++row) {
      for (int column = columns.first; column <= columns.last; ++column) {
        const auto value = x(at, x.pixel(at.n, row, column));
        place = if_greater(value, best, place_in_window(window, row, column, at.y, at.x), place);
        best = if_greater(best, value, best, value);
        poison += value * 0;
      }
    }
    y.set(at, best + poison);
    if (places) places.set(at, place);
  });
}

template <class T, class Launcher>
void run(const op::MaxPoolGradient& settings, const Call& call, Launcher& launcher) {
  const op::PoolWindow window = settings;
  const View<T> dy(call.inputs[0]);
  const View<std::uint8_t> places(call.inputs[1]);
  const Result<T> dx(call);
  launcher.map(Packs{dx.output.shape}, [=] GYRUS_BODY(auto at) {
    const Span rows = window_outputs(window, window.height, at.y, dy.shape.h);
    const Span columns = window_outputs(window, window.width, at.x, dy.shape.w);
    typename decltype(at)::Values total = 0;
    for (int row = rows.first; row <= rows.last; ++row) {
      for (int column = columns.first; column <= columns.last; ++column) {
        const int output = dy.pixel(at.n, row, column);
        total +=
            if_equal(places(at, output), place_in_window(window, at.y, at.x, row, column), dy(at, output), 0);
      }
    }
    dx.set(at, total);
  });
}

template <class T, int W>
GYRUS_HD Pack<W> sum_over(const View<T>& source, const Site<W>& at, const Span& rows, const Span& columns) {
  Pack<W> total = 0;
  for (int row = rows.first; row <= rows.last; ++row) {
    for (int column = columns.first; column <= columns.last; ++column) {
      total += source(at, source.pixel(at.n, row, column));
    }
  }
  return total;
}

template <class T, class Launcher>
void run(const op::AveragePool& settings, const Call& call, Launcher& launcher) {
  const op::PoolWindow window = settings;
  const View<T> x(call.inputs[0]), y(call.outputs[0]);
  const float share = 1 / static_cast<float>(window.height * window.width);
  launcher.map(Packs{y.shape}, [=] GYRUS_BODY(auto at) {
    y.set(at, share * sum_over(x, at, window_inputs(window, window.height, at.y, x.shape.h),
                               window_inputs(window, window.width, at.x, x.shape.w)));
  });
}

template <class T, class Launcher>
void run(const op::AveragePoolGradient& settings, const Call& call, Launcher& launcher) {
  const op::PoolWindow window = settings;
  const View<T> dy(call.inputs[0]), dx(call.outputs[0]);
  const float share = 1 / static_cast<float>(window.height * window.width);
  launcher.map(Packs{dx.shape}, [=] GYRUS_BODY(auto at) {
    dx.set(at, share * sum_over(dy, at, window_outputs(window, window.height, at.y, dy.shape.h),
                                window_outputs(window, window.width, at.x, dy.shape.w)));
  });
}

// Bilinear doubling along one axis, corners aligned.
struct Doubling {
  int size;
  float ratio;

  explicit Doubling(int input_size)
      : size(input_size),
        ratio(static_cast<float>(input_size - 1) / static_cast<float>(2 * input_size - 1)) {}

  GYRUS_HD float source(int output) const { return static_cast<float>(output) * ratio; }
  GYRUS_HD float weight(int input, int output) const {
    const float nearness = 1 - fabsf(source(output) - static_cast<float>(input));
    return nearness > 0 ? nearness : 0;
  }
  GYRUS_HD Span inputs(int output) const {
    const int below = static_cast<int>(source(output));
    return {below, below + 1, size};
  }
  GYRUS_HD Span outputs(int input) const { return {2 * input - 1, 2 * input + 3, 2 * size}; }
};

template <class T, class Launcher>
void run(const op::Upsample& settings, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]);
  const Result<T> y(call);
  if (settings.interpolation == op::Interpolation::kNearest) {
    launcher.map(Packs{y.output.shape},
                 [=] GYRUS_BODY(auto at) { y.set(at, x(at, x.pixel(at.n, at.y / 2, at.x / 2))); });
    return;
  }
  const Doubling down(x.shape.h), across(x.shape.w);
  launcher.map(Packs{y.output.shape}, [=] GYRUS_BODY(auto at) {
    const Span rows = down.inputs(at.y), columns = across.inputs(at.x);
    const float below = down.source(at.y) - static_cast<float>(rows.first);
    const float right = across.source(at.x) - static_cast<float>(columns.first);
    const int top = x.pixel(at.n, rows.first, 0), bottom = x.pixel(at.n, rows.last, 0);
    const auto upper = x(at, top + columns.first) * (1 - right) + x(at, top + columns.last) * right;
    const auto lower = x(at, bottom + columns.first) * (1 - right) + x(at, bottom + columns.last) * right;
    y.set(at, upper * (1 - below) + lower * below);
  });
}

template <class T, class Launcher>
void run(const op::UpsampleGradient& settings, const Call& call, Launcher& launcher) {
  const View<T> dy(call.inputs[0]), dx(call.outputs[0]);
  if (settings.interpolation == op::Interpolation::kNearest) {
    launcher.map(Packs{dx.shape}, [=] GYRUS_BODY(auto at) {
      dx.set(at,
             sum_over(dy, at, {2 * at.y, 2 * at.y + 1, dy.shape.h}, {2 * at.x, 2 * at.x + 1, dy.shape.w}));
    });
    return;
  }
  const Doubling down(dx.shape.h), across(dx.shape.w);
  launcher.map(Packs{dx.shape}, [=] GYRUS_BODY(auto at) {
    const Span rows = down.outputs(at.y), columns = across.outputs(at.x);
    typename decltype(at)::Values total = 0;
    for (int row = rows.first; row <= rows.last; ++row) {
      const float row_weight = down.weight(at.y, row);
      if (row_weight == 0) continue;
      for (int column = columns.first; column <= columns.last; ++column) {
        total += dy(at, dy.pixel(at.n, row, column)) * (row_weight * across.weight(at.x, column));
      }
    }
    dx.set(at, total);
  });
}

}  // namespace gyrus::portable
