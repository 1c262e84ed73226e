#pragma once

#include "kernels/cuda/conv/mma/mosaic.cuh"

// 3x3 convolutions with few channels, forward and for the data's gradient. A block keeps its weights in
// shared memory. It reads each tile of the input once, normalises it there, and multiplies it nine times, at
// the nine shifts. The data's gradient is the same with the weights transposed and the taps reversed.
namespace gyrus::cuda {

inline constexpr int k3x3Threads = 128;
inline constexpr int kRowsPerWarp = kTileSide * kWarp / k3x3Threads;  // a row of a tile is one fragment

// A block's part of the weights in shared memory, as (tap, out, in), padded with zeros.
struct WeightLayout {
  int outs, ins;

  GYRUS_HD WeightLayout(int source_channels, int block_outputs, bool transposed)
      : outs(transposed ? round_up(source_channels, 16) : block_outputs),
        ins(transposed ? block_outputs : round_up(source_channels, 16)) {}
  GYRUS_HD int pitch() const { return padded_pitch(ins); }
  GYRUS_HD int size() const { return 9 * outs * pitch(); }
  GYRUS_HD int offset(int tap, int out, int in) const { return (tap * outs + out) * pitch() + in; }
};

template <class T>
__device__ void start_weight_load(T* target, const WeightLayout& layout, const View<T>& weights,
                                  int first_out, int first_in) {
  const int vectors = layout.ins / kVectorWidth;
  for (int i = static_cast<int>(threadIdx.x); i < 9 * layout.outs * vectors; i += k3x3Threads) {
    const int in = i % vectors * kVectorWidth, tap = i / vectors % 9, out = i / vectors / 9;
    const int row = first_out + out < weights.shape.n ? (first_out + out) * 9 + tap : -1;
    start_vector_copy(target + layout.offset(tap, out, in), weights, row, first_in + in);
  }
}

template <class T>
using HaloTile = Tile<T, kHaloSide * kHaloSide, kChunk, k3x3Threads>;

// result += the nine taps of 16 channels. Each row of the input is loaded once for its three rows of output.
template <bool kTransposed, class T, int kAcross>
__device__ void multiply_taps(float (&result)[kRowsPerWarp][kAcross][4], const T* input, const T* weights,
                              const WeightLayout& layout, int channel) {
  constexpr int kPitch = HaloTile<T>::kPitch;
#pragma unroll
  for (int dx = 0; dx < 3; ++dx) {
    std::uint32_t taps[3][kAcross][2];
#pragma unroll
    for (int i = 0; i < 3 * kAcross; ++i) {
      const int dy = i / kAcross, n = i % kAcross * 8, tap = 3 * dy + dx;
      const int offset = kTransposed ? layout.offset(8 - tap, channel, n) : layout.offset(tap, n, channel);
      load_right<kTransposed>(taps[dy][i % kAcross], weights + offset, layout.pitch());
    }
#pragma unroll
    for (int row = 0; row < kRowsPerWarp + 2; ++row) {
      std::uint32_t pixels[4];
      load_left<false>(pixels, input + (row * kHaloSide + dx) * kPitch, kPitch);
#pragma unroll
      for (int i = 0; i < 3 * kAcross; ++i) {
        const int dy = i / kAcross, n = i % kAcross;
        if (row >= dy && row - dy < kRowsPerWarp) multiply_add<T>(result[row - dy][n], pixels, taps[dy][n]);
      }
    }
  }
}

// As many on a multiprocessor as leave each thread the registers that it needs.
template <int kOutputs>
inline constexpr int k3x3Blocks = kOutputs == 8 ? 4 : 3;

// One block makes kOutputs channels. While it waits for a tile, the others on its multiprocessor compute.
template <class T, int kOutputs, bool kTransposed, class Sink>
static __global__ void __launch_bounds__(k3x3Threads, k3x3Blocks<kOutputs>)
    conv_3x3_kernel(Product<T> product, Mosaic mosaic, BlockGrid grid, Sink sink) {
  const HaloTile<T> input{shared_memory<T>()};
  const Tile<T, kTileSide * kTileSide, kOutputs, k3x3Threads> output{input.data};
  T* const weights = input.data + input.kSize;
  const int inputs = product.source.shape.c, first_output = grid.channel_block() * kOutputs;
  const int first_row = warp_index() * kRowsPerWarp;
  const WeightLayout layout(inputs, kOutputs, kTransposed);

  wait_for_earlier_kernel();
  start_weight_load(weights, layout, product.weights, kTransposed ? 0 : first_output,
                    kTransposed ? first_output : 0);
  const auto sums = output.cleared_sums(weights + layout.size(), first_output, product.outputs);
  for (int index = grid.pixel_block(); index < grid.tiles; index += grid.pixel_blocks) {
    const MosaicTile tile(mosaic, index);
    float result[kRowsPerWarp][kOutputs / 8][4] = {};
    for (int chunk = 0; chunk < inputs; chunk += kChunk) {
      const unsigned present = input.start_load(product.source, chunk, tile.with_halo());
      end_copy_group();
      kTransposed ? wait_for_copies<0>() : input.template finish_load<0>(product.norm, chunk, present);
      __syncthreads();
#pragma unroll 1
      for (int k = 0; k < kChunk && chunk + k < inputs; k += 16)
        multiply_taps<kTransposed>(result, input.at(first_row * kHaloSide, k), weights, layout, chunk + k);
      __syncthreads();
    }
    output.write(result, first_row * kTileSide, 0);
    __syncthreads();
    output.drain(sink, tile.inner(), sums);
    __syncthreads();
  }
  product.partials.add(sums, grid.pixel_block(), sink);
}

// The kernel's geometry for one call.
template <int kOutputs, bool kTransposed>
struct Conv3x3 {
  static constexpr int kBlockOutputs = kOutputs;
  Mosaic mosaic;
  std::size_t shared_bytes;
  BlockGrid grid;

  Conv3x3(const Shape& source, int outputs, int dilation)
      : mosaic(source, dilation),
        shared_bytes(2 * (HaloTile<Float16>::kSize + WeightLayout(source.c, kOutputs, kTransposed).size()) +
                     HaloTile<Float16>::kSumBytes),
        grid(mosaic.tiles(), divide_up(outputs, kOutputs),
             resident_blocks(shared_bytes, k3x3Blocks<kOutputs>)) {}

  template <class T, class Sink>
  void run(const Product<T>& product, const Sink& sink, const Queue& queue) const {
    launch(conv_3x3_kernel<T, kOutputs, kTransposed, Sink>, grid.grid(), {k3x3Threads, shared_bytes, true},
           queue, product, mosaic, grid, sink);
  }
};

}  // namespace gyrus::cuda
