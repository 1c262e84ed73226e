#pragma once

#include <algorithm>
#include <array>

#include "kernels/cpu/conv/winograd_1d.h"
#include "kernels/cpu/precision.h"

// Convolutions of volumes: up to three taps and a stride of 1 or 2 on each axis, in all three directions.
//
// The result is cut into "slabs" across the depth, and each slab into blocks of rows. For one block, a thread
// first copies what it needs of the source into a few flat, zero-padded "planes" in its cache. Each tap of
// the filter then reads one plane at one fixed offset, so the multiplication never meets an edge or a stride:
//
//   - A stride of 2 gives the even and the odd voxels of that axis planes of their own: its two "phases".
//   - With three taps and a stride of 1 across the slabs, a slab is four slices thick. Winograd's transform
//   turns
//     the six slices that it reads into six planes, which halves the multiplications. Otherwise it is one
//     slice.
//
// A filter with one tap in depth, such as 1x3x3, is cut across the height instead, so that Winograd still
// applies.
namespace gyrus::cpu::slabs {

using winograd_1d::kOutputs;
using winograd_1d::kPoints;

// One axis of a convolution, as a grid of `side` positions. At position g, each tap takes the source's voxel
// g * source_step + tap.source to the target's voxel g * target_step + tap.target.
struct Axis {
  struct Tap {
    int index = 0;  // in the filter
    int source = 0, target = 0;
  };

  int side = 1, source_step = 1, target_step = 1;
  int tap_count = 1;
  std::array<Tap, 3> taps{};  // in the order of their sources

  // The grid is that of y. The data gradient runs from y to x, so there the stride moves to the target's
  // side.
  static Axis of(int y_side, int kernel, int stride, int padding, bool to_data) {
    Axis axis{y_side, to_data ? 1 : stride, to_data ? stride : 1, kernel};
    for (int i = 0; i < kernel; ++i) {
      const int reach = i - padding, phase = (reach + stride) % stride;
      axis.taps[to_data ? kernel - 1 - i : i] =
          to_data ? Tap{i, (phase - reach) / stride, phase} : Tap{i, reach, 0};
    }
    return axis;
  }

  // A tap reads the plane of this phase, so many positions further on.
  int phase(int tap) const { return (taps[tap].source + source_step) % source_step; }
  int shift(int tap) const { return (taps[tap].source - phase(tap)) / source_step; }
  // The positions that are read beyond a block's own.
  int before() const { return -shift(0); }
  int after() const { return shift(tap_count - 1); }
  bool is_three_neighbours() const { return tap_count == 3 && source_step == 1 && target_step == 1; }
};

// A tensor's sides, and its steps in pixels, along a layout's axes. Columns are always one pixel apart.
struct Volume {
  int slices, rows, columns;
  int sample_step, slice_step, row_step;

  int pixel(int sample, int slice, int row) const {
    return sample * sample_step + slice * slice_step + row * row_step;
  }
};

enum class Transform : std::uint8_t { kNone, kInput, kOutputGradient };

struct Layout {
  Axis slab, row, column;
  bool cuts_height;  // and the rows then run along the depth
  Transform transform = Transform::kNone;
  int samples;
  int length;  // columns from one row of a plane to the next. One zero between two rows pads both.

  explicit Layout(const ConvCall& conv) : samples(conv.y.shape.n) {
    const Shape &y = conv.y.shape, &kernel = conv.weights.shape;
    const auto& [stride, dilation, padding] = conv.geometry;
    const bool to_data = conv.direction == ConvCall::Direction::kToData;
    slab = Axis::of(y.d, kernel.d, stride.d, padding.d, to_data);
    row = Axis::of(y.h, kernel.h, stride.h, padding.h, to_data);
    column = Axis::of(y.w, kernel.w, stride.w, padding.w, to_data);
    length = column.side + std::max(column.before(), column.after());

    cuts_height = winograd_share(row) < std::min(winograd_share(slab), 1.0);
    if (cuts_height) std::swap(slab, row);
    if (winograd_share(slab) < 1) {
      transform = Transform::kInput;
      slab.side = divide_up(slab.side, kOutputs);
      slab.source_step = slab.target_step = kOutputs;
    }
  }

  // For the weight gradient, which also copies dy into planes: one for each that a slab's taps write.
  Layout of_target() const {
    Layout layout = *this;
    for (Axis* axis : {&layout.slab, &layout.row, &layout.column}) *axis = {axis->side, axis->target_step};
    if (is_winograd()) layout.transform = Transform::kOutputGradient;
    return layout;
  }

  bool is_winograd() const { return transform != Transform::kNone; }
  int slabs() const { return samples * slab.side; }

  // With Winograd, each of its points counts as a tap across the slab, with a plane and a sum of its own.
  int slab_taps() const { return is_winograd() ? kPoints : slab.tap_count; }
  int slab_sums() const { return is_winograd() ? kPoints : slab.target_step; }
  int slab_sum(int tap) const { return is_winograd() ? tap : slab.taps[tap].target; }
  int slab_plane(int tap) const { return is_winograd() ? tap : slab.taps[tap].source - slab.taps[0].source; }

  int phases() const { return row.source_step * column.source_step; }
  int planes() const { return (slab_plane(slab_taps() - 1) + 1) * phases(); }
  int plane(int slab_tap, int row_tap, int column_tap) const {
    return slab_plane(slab_tap) * phases() + row.phase(row_tap) * column.source_step +
           column.phase(column_tap);
  }

  // A plane starts with one zero, and then come its rows. This is where a tap reads for a block's first
  // position.
  int first_column(int row_tap, int column_tap) const {
    return 1 + (row.before() + row.shift(row_tap)) * length + column.shift(column_tap);
  }
  int columns(int rows) const { return 1 + (row.before() + rows + row.after()) * length; }

  // A filter's taps are numbered across the slab first, then by row, then by column.
  int taps() const { return slab_taps() * row.tap_count * column.tap_count; }
  int tap(int slab_tap, int row_tap, int column_tap) const {
    return (slab_tap * row.tap_count + row_tap) * column.tap_count + column_tap;
  }
  // The pixel of the weights at which a filter has that tap, before any transform.
  int weight_pixel(const Shape& weights, int filter, int slab_tap, int row_tap, int column_tap) const {
    return volume(weights).pixel(filter, slab.taps[slab_tap].index, row.taps[row_tap].index) +
           column.taps[column_tap].index;
  }

  Volume volume(const Shape& shape) const {
    if (cuts_height) return {shape.h, shape.d, shape.w, shape.positions(), shape.w, shape.h * shape.w};
    return {shape.d, shape.h, shape.w, shape.positions(), shape.h * shape.w, shape.w};
  }

 private:
  // Of the direct method's multiplications. It is a half if the side is a multiple of four.
  static double winograd_share(const Axis& axis) {
    return axis.is_three_neighbours() ? kPoints * divide_up(axis.side, kOutputs) / (3.0 * axis.side) : 1;
  }
};

// Images without depth are left to kernels that are quicker on them, unless those cannot take the call.
inline bool suits(const Call& call) {
  const ConvCall conv = as_convolution(call).value();
  const Shape &x = conv.x.shape, &y = conv.y.shape, &kernel = conv.weights.shape;
  const auto& [stride, dilation, padding] = conv.geometry;
  const auto fits = [](int x_side, int y_side, int taps, int step, int margin) {
    return taps <= 3 && step <= 2 && margin <= 1 && y_side == divide_up(x_side, step);
  };
  return (x.d > 1 || has_instance_norm(call) || has_leaky_relu(call)) && dilation.is_unset() &&
         fits(x.d, y.d, kernel.d, stride.d, padding.d) && fits(x.h, y.h, kernel.h, stride.h, padding.h) &&
         fits(x.w, y.w, kernel.w, stride.w, padding.w);
}

inline bool add(std::string_view op, bool (*accepts)(const Call&), Kernel (*prepare)(const Call&, Context&)) {
  return Kernels::add({.op = op,
                       .name = "slabs",
                       .accepts = accepts,
                       .prepare = prepare,
                       .priority = 3,
                       .normalises = op != op::ConvNormGradient::kName,
                       .precisions = fp32_and_bf16(),
                       .is_3d = true,
                       .instance_norm = true,
                       .leaky_relu = true});
}

// Some rows of one slab. Slabs are numbered through the whole batch.
struct Block {
  int slab, first_row, rows;
};

// Cuts `rows` into equal blocks, of at most about `most_columns` in all.
inline int rows_per_block(int rows, int length, int most_columns) {
  constexpr int kLeastRows = 4;  // each block copies up to two rows of its neighbours too
  return divide_up(rows, divide_up(rows, std::max(most_columns / length, kLeastRows)));
}

}  // namespace gyrus::cpu::slabs
