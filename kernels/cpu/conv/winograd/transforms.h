#pragma once

#include <cstdint>

#include "kernels/cpu/conv/strips.h"

// The parts of Winograd's F(4x4, 3x3) (Lavin and Gray 2016). With d a 6x6 tile of the input and g a filter,
// the 4x4 outputs are
//
//   A' [(G g G') * (B' d B)] A,    where * multiplies element by element.
//
// The 36 elements are called "points". Summed over channels, each becomes a matrix product, and together they
// take a quarter of a direct convolution's multiplications.
namespace gyrus::cpu::winograd {

inline constexpr int kTile = 4, kPoints = 36;

template <int Rows, int Columns>
struct Matrix {
  static constexpr int kRows = Rows, kColumns = Columns;
  float at[Rows][Columns];

  constexpr Matrix<Columns, Rows> transposed() const {
    Matrix<Columns, Rows> result{};
    for (int i = 0; i < Rows * Columns; ++i)
      result.at[i % Columns][i / Columns] = at[i / Columns][i % Columns];
    return result;
  }
};

// For the interpolation points 0, 1, -1, 2, -2 and infinity.
inline constexpr Matrix<6, 6> kInput{{{4, 0, -5, 0, 1, 0},
                                      {0, -4, -4, 1, 1, 0},
                                      {0, 4, -4, -1, 1, 0},
                                      {0, -2, -1, 2, 1, 0},
                                      {0, 2, -1, -2, 1, 0},
                                      {0, 4, 0, -5, 0, 1}}};
inline constexpr Matrix<6, 3> kFilter{{{1 / 4.F, 0, 0},
                                       {-1 / 6.F, -1 / 6.F, -1 / 6.F},
                                       {-1 / 6.F, 1 / 6.F, -1 / 6.F},
                                       {1 / 24.F, 1 / 12.F, 1 / 6.F},
                                       {1 / 24.F, -1 / 12.F, 1 / 6.F},
                                       {0, 0, 1}}};
inline constexpr Matrix<4, 6> kOutput{
    {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}};
// The gradient of a linear map is its transpose.
inline constexpr auto kFilterGradient = kFilter.transposed();
inline constexpr auto kOutputGradient = kOutput.transposed();

// Unrolled, so that the zeros and ones of M cost nothing.
template <const auto& M, int W>
GYRUS_HD Pack<W> row_times(int row, const Pack<W>* values) {
  Pack<W> sum = -0.0F;  // adding to this is no work
  GYRUS_UNROLL for (int i = 0; i < M.kColumns; ++i) {
    if (M.at[row][i] != 0) sum += values[i] * M.at[row][i];
  }
  return sum;
}

// M x M', for W channels at once.
template <const auto& M, int W, class Read, class Write>
GYRUS_HD void transform(const Read& read, const Write& write) {
  Pack<W> half[M.kRows][M.kColumns];
  for (int x = 0; x < M.kColumns; ++x) {
    Pack<W> column[M.kColumns];
    GYRUS_UNROLL for (int y = 0; y < M.kColumns; ++y) column[y] = read(y, x);
    GYRUS_UNROLL for (int y = 0; y < M.kRows; ++y) half[y][x] = row_times<M>(y, column);
  }
  for (int y = 0; y < M.kRows; ++y) {
    GYRUS_UNROLL for (int x = 0; x < M.kRows; ++x) write(y, x, row_times<M>(x, half[y]));
  }
}

// A "spectrum" holds transformed values: for each point, a matrix of rows by channels.
template <int kCount>
struct SpectrumOf {
  float* data;
  int rows, channels;

  // An odd number of cache lines, so that a tile's points fall into different sets of the cache.
  GYRUS_HD std::int64_t point_size() const {
    return round_up<std::int64_t>(Strips{nullptr, rows, channels}.size(), 32) + 16;
  }
  GYRUS_HD std::int64_t size() const { return kCount * point_size(); }
  GYRUS_HD Strips operator[](int point) const { return {data + point * point_size(), rows, channels}; }
  // Accessors for `transform`. The reader asks for the next row too, since no prefetcher follows 36 streams.
  template <int W>
  GYRUS_HD auto reader(int row, int channel) const {
    return [start = (*this)[0].template at<W>(row, channel), step = point_size()] GYRUS_BODY(int y, int x) {
      __builtin_prefetch(start + (y * 6 + x) * step + W);
      return portable::load<W>(start + (y * 6 + x) * step);
    };
  }
  template <int W>
  GYRUS_HD auto writer(int row, int channel) const {
    return [start = (*this)[0].template at<W>(row, channel), step = point_size()] GYRUS_BODY(
               int y, int x, const Pack<W>& value) { portable::store(start + (y * 6 + x) * step, value); };
  }
};
using Spectrum = SpectrumOf<kPoints>;

}  // namespace gyrus::cpu::winograd
