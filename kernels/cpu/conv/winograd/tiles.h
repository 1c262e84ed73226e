#pragma once

#include <functional>

#include "kernels/cpu/conv/input_norm.h"
#include "kernels/cpu/conv/lookahead.h"
#include "kernels/cpu/conv/winograd/transforms.h"

// How the three Winograd convolutions cut a tensor into tiles.
namespace gyrus::cpu::winograd {

using portable::View;

// The filters are transformed at each run, so this pays only with enough pixels and channels.
inline bool suits(const op::ConvGeometry& geometry, const Shape& weights, const Shape& image) {
  return weights.h == 3 && weights.w == 3 && geometry.stride == 1 && geometry.dilation == 1 &&
         geometry.padding <= 2 && weights.n >= 16 && weights.c >= 12 &&
         image.pixels() >= 2 * std::min(weights.n, weights.c);
}

// A spectrum of filters this small stays in a core's own cache.
inline constexpr std::int64_t kCachedFloats = 160'000;

struct Tile {
  int n, y, x;  // of its first output
};

struct Tiling {
  int down, across, count;

  explicit Tiling(const Shape& output)
      : down(divide_up(output.h, kTile)),
        across(divide_up(output.w, kTile)),
        count(output.n * down * across) {}
  GYRUS_HD Tile operator[](int index) const {
    return {index / (down * across), index / across % down * kTile, index % across * kTile};
  }
};

// Transforms one tile of `source`, which begins `margin` pixels before its outputs, into a row of `spectrum`.
// The channels that only fill a last vector become zero.
template <const auto& M, int W>
GYRUS_HD void transform_tile(const View<float>& source, const InputNorm& norm, Tile tile, int margin,
                             const Spectrum& spectrum, int row) {
  const int top = tile.y - margin, left = tile.x - margin;
  const std::int64_t pitch = source.pitch, row_pitch = pitch * source.shape.w;
  const std::int64_t corner = source.pixel(tile.n, top, left) * pitch;
  const bool is_inside =
      top >= 0 && left >= 0 && top + M.kColumns <= source.shape.h && left + M.kColumns <= source.shape.w;
  for (int channel = 0; channel < spectrum.channels; channel += W) {
    const int count = std::min(W, spectrum.channels - channel);
    const auto run = [&] GYRUS_BODY(const auto& read) {
      transform<M, W>(read, spectrum.writer<W>(row, channel));
    };
    const auto run_through = [&] GYRUS_BODY(const auto& map) {
      const auto address = [&] GYRUS_BODY(int y, int x) {
        return source.data + (corner + y * row_pitch + x * pitch + channel);
      };
      if (is_inside)
        return run([&] GYRUS_BODY(int y, int x) { return map(load_masked<W>(address(y, x), count)); });
      run([&] GYRUS_BODY(int y, int x) {
        const bool inside =
            top + y >= 0 && top + y < source.shape.h && left + x >= 0 && left + x < source.shape.w;
        return inside ? map(load_first<W>(address(y, x), count)) : 0;
      });
    };
    if (norm) {
      run_through(norm.at<W>(channel, count));
    } else {
      run_through(std::identity());
    }
  }
}

// Fetches `count` tiles from `first` on, each of `Rows` rows that begin `margin` above its outputs.
template <int Rows>
GYRUS_HD auto lookahead(const View<float>& tensor, const Tiling& tiles, int first, int count, int margin,
                        int calls) {
  const int runs = Rows * std::clamp(tiles.count - first, 0, count);
  return Lookahead(
      runs, kTile * tensor.pitch, calls,
      [&tensor, &tiles, first, margin, tile = Tile()] GYRUS_BODY(int run) mutable {
        if (run % Rows == 0) tile = tiles[first + run / Rows];
        return tensor.address(
            tensor.pixel(tile.n, std::clamp(tile.y - margin + run % Rows, 0, tensor.shape.h - 1), tile.x), 0);
      });
}

}  // namespace gyrus::cpu::winograd
