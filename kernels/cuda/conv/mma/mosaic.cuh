#pragma once

#include "kernels/cuda/conv/mma/tiles.cuh"

// A 3x3 convolution of dilation d mixes only pixels whose rows agree modulo d, and whose columns do. So an
// image is d x d smaller ones, each under an ordinary 3x3 convolution. The mosaic lays those of the whole
// batch side by side, with a line of zeros between them as their padding:
//
//   columns of an image, d = 2:   0 1 2 3 4 5        in the mosaic:   0 2 4 . 1 3 5
//
// It is never stored. Kernels cut it into square tiles, and only the addresses of their loads know of it.
namespace gyrus::cuda {

inline constexpr int kTileSide = 16, kHaloSide = kTileSide + 2;

struct MosaicAxis {
  static constexpr int kPadding = -(1 << 30);  // stays negative when a place on the other axis is added

  int size, images;
  Divisor dilation;
  Divisor period;  // a small image and its line of zeros

  MosaicAxis(int image_size, int step, int count)
      : size(image_size), images(count), dilation(step), period(divide_up(image_size, step) + 1) {}

  int tiles() const { return divide_up(images * dilation.value() * period.value() - 1, kTileSide); }

  // (image * size + position) * stride for a place in the mosaic, or kPadding.
  __device__ int offset(int place, int stride) const {
    if (place < 0) return kPadding;
    const int part = place / period, image = part / dilation;
    const int position = place % period * dilation.value() + part % dilation;
    return position < size && image < images ? (image * size + position) * stride : kPadding;
  }
};

struct Mosaic {
  MosaicAxis down, across;
  Divisor tiles_across;

  Mosaic(const Shape& shape, int dilation)
      : down(shape.h, dilation, shape.n), across(shape.w, dilation, 1), tiles_across(across.tiles()) {}

  int tiles() const { return down.tiles() * tiles_across.value(); }
};

// The pixels of one tile and of the halo round it. Lane l works out row l and column l for its warp.
class MosaicTile {
 public:
  __device__ MosaicTile(const Mosaic& mosaic, int tile)
      : row_(mosaic.down.offset(tile / mosaic.tiles_across * kTileSide - 1 + lane_index(),
                                mosaic.across.size)),
        column_(mosaic.across.offset(tile % mosaic.tiles_across * kTileSide - 1 + lane_index(), 1)) {}

  // For Tile, whose rows are these pixels in reading order.
  __device__ auto inner() const {
    return [this](int i) { return pixel(i / kTileSide + 1, i % kTileSide + 1); };
  }
  __device__ auto with_halo() const {
    return [this](int i) { return pixel(i / kHaloSide, i % kHaloSide); };
  }

 private:
  __device__ int pixel(int row, int column) const {
    return __shfl_sync(kAllLanes, row_, row) + __shfl_sync(kAllLanes, column_, column);
  }

  int row_, column_;
};

}  // namespace gyrus::cuda
