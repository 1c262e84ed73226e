#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/words.h"

// The matrix product inside our convolutions, on blocks that fit one core's cache. A library's GEMM would
// copy such blocks a second time, and could not fuse a normalisation into them.
namespace gyrus::cpu {

// Sizes that must suit every vector width are multiples of these.
inline constexpr int kWidestVector = 16, kTallestTile = kWidestVector / 2;

// A matrix of words, rows by channels. It is stored as "strips": all the rows of the first W channels, then
// all the rows of the next W, and so on. A product then reads each strip in order.
struct Strips {
  float* data;
  int rows, channels;

  GYRUS_HD std::int64_t size() const { return std::int64_t{rows} * round_up(channels, kWidestVector); }
  template <int W>
  GYRUS_HD float* at(int row, int first_channel) const {
    return data + std::int64_t{first_channel} * rows + row * W;
  }
};

// The left matrix of a product. Its "depth", the axis that is summed over, runs along the channels.
template <int W>
struct RowsOf {
  static constexpr int kRowStep = W, kDepthStep = 1;
  Strips matrix;

  GYRUS_HD int depth() const { return matrix.channels; }
  GYRUS_HD const float* at(int row, int depth) const { return matrix.at<W>(row, depth); }
};

// The same for a transposed matrix, of which the first `rows` count.
template <int W>
struct ColumnsOf {
  static constexpr int kRowStep = 1, kDepthStep = W;
  Strips matrix;
  int rows;

  GYRUS_HD int depth() const { return rows; }
  GYRUS_HD const float* at(int row, int depth) const { return matrix.at<W>(depth, row / W * W) + row % W; }
};

// A "tile" is the part of the result that is summed in registers at one time: W / 2 rows by up to three
// vectors.
struct ProductTile {
  int row, channel, strips;
};

template <int W, class Visit>
GYRUS_HD void for_each_tile(int rows, int channels, const Visit& visit) {
  for (int channel = 0; channel < channels;) {
    // Four are taken as two and two, since a lone strip has too few sums to keep the multipliers busy.
    const int left_over = divide_up(channels - channel, W),
              strips = left_over == 4 ? 2 : std::min(left_over, 3);
    for (int row = 0; row < rows; row += W / 2) visit(ProductTile{row, channel, strips});
    channel += strips * W;
  }
}

// Rows by Count vectors of a product's sums. Every loop is unrolled, so that they stay in registers.
template <int W, int Rows, int Count>
struct TileSums {
  Pack<W> sums[Count * Rows];

  GYRUS_HD TileSums() { GYRUS_UNROLL for (int i = 0; i < Count * Rows; ++i) sums[i] = 0; }

  // `strip_step` floats lie between the starts of two strips.
  GYRUS_HD void load(const float* source, std::int64_t strip_step) {
    GYRUS_UNROLL for (int i = 0; i < Count * Rows; ++i) sums[i] =
        portable::load<W>(source + i / Rows * strip_step + i % Rows * W);
  }
  GYRUS_HD void store(float* target, std::int64_t strip_step) const {
    GYRUS_UNROLL for (int i = 0; i < Count * Rows; ++i)
        portable::store(target + i / Rows * strip_step + i % Rows * W, sums[i]);
  }

  // For each of `steps` along the depth: sums[strip][row] += vectors[strip][step] * scalars[row][step].
  template <class Arithmetic, int kRowStep, int kDepthStep>
  GYRUS_HD void add(const float* scalars, const float* vectors, std::int64_t strip_step, int steps) {
    for (const float* const end = vectors + steps * W; vectors != end; vectors += W, scalars += kDepthStep) {
      Pack<W> loaded[Count];
      GYRUS_UNROLL for (int s = 0; s < Count; ++s) loaded[s] = portable::load<W>(vectors + s * strip_step);
      GYRUS_UNROLL for (int row = 0; row < Rows; ++row) {
        GYRUS_UNROLL for (int s = 0; s < Count; ++s)
            multiply_add(Arithmetic(), sums[s * Rows + row], loaded[s], scalars + row * kRowStep);
      }
    }
  }
};

// Writes or adds one tile of left x right at `result`, in a matrix of `result_rows` rows. The words are of
// type T. `meanwhile` is called after every W steps of the depth, to prefetch the next block.
template <int W, class T = float, class Left, class Meanwhile>
GYRUS_HD void multiply_tile(const Left& left, const Strips& right, ProductTile tile, float* result,
                            int result_rows, bool accumulate, Meanwhile&& meanwhile) {
  const auto with_strips = [&]<int Count> GYRUS_BODY(Width<Count>) {
    TileSums<W, W / 2, Count> sums;
    if (accumulate) sums.load(result, std::int64_t{result_rows} * W);
    for (int first = 0; first < left.depth(); first += W) {
      sums.template add<T, Left::kRowStep, Left::kDepthStep>(
          left.at(tile.row, first), right.at<W>(first, tile.channel), std::int64_t{right.rows} * W,
          std::min(W, left.depth() - first));
      meanwhile();
    }
    sums.store(result, std::int64_t{result_rows} * W);
  };
  if (tile.strips == 3) return with_strips(Width<3>());
  if (tile.strips == 2) return with_strips(Width<2>());
  with_strips(Width<1>());
}

// The first `rows` of result = left x right, or += that.
template <int W, class T = float, class Left, class Meanwhile>
GYRUS_HD void multiply(const Left& left, const Strips& right, const Strips& result, int rows, bool accumulate,
                       Meanwhile&& meanwhile) {
  for_each_tile<W>(rows, result.channels, [&] GYRUS_BODY(ProductTile tile) {
    multiply_tile<W, T>(left, right, tile, result.at<W>(tile.row, tile.channel), result.rows, accumulate,
                        meanwhile);
  });
}

// How often multiply() calls `meanwhile`, at least.
template <int W>
GYRUS_HD int pauses_in_product(int rows, int depth, int channels) {
  return divide_up(rows, W / 2) * divide_up(depth, W) * divide_up(channels, 3 * W);
}

}  // namespace gyrus::cpu
