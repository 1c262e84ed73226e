#pragma once

#include "kernels/cuda/conv/mma/tiles.cuh"

// 1x1 convolutions, forward and for the data's gradient: a matrix product whose rows are pixels. Chunks of
// both matrices pass through a ring of buffers, so that the next ones load while one is multiplied.
namespace gyrus::cuda {

// A block makes 128 pixels of kOutputs channels, and each of its warps 64 of 32.
template <class T, int kOutputs, bool kTransposed>
struct Buffers1x1 {
  static constexpr int kPixels = 128, kThreads = 2 * kOutputs, kStages = 4;
  using Input = Tile<T, kPixels, kChunk, kThreads>;
  using Weights = Tile<T, kTransposed ? kChunk : kOutputs, kTransposed ? kOutputs : kChunk, kThreads>;
  using Output = Tile<T, kPixels, kOutputs, kThreads>;
  static constexpr int kStageSize = Input::kSize + Weights::kSize, kRingSize = kStages * kStageSize;

  static __device__ Input input(int chunk) { return {shared_memory<T>() + chunk % kStages * kStageSize}; }
  static __device__ Weights weights(int chunk) { return {input(chunk).data + Input::kSize}; }
  static __device__ Output output() { return {shared_memory<T>()}; }
};

// For Tile: rows from `first` on, of which there are `count` in all.
inline __device__ auto rows_from(int first, int count) {
  return [=](int row) { return first + row < count ? first + row : -1; };
}

template <class Buffers, bool kTransposed, class T>
__device__ void multiply_chunk(float (&result)[4][4][4], int chunk, int first_row, int first_column) {
  const auto input = Buffers::input(chunk);
  const auto weights = Buffers::weights(chunk);
#pragma unroll
  for (int k = 0; k < kChunk; k += 16) {
    std::uint32_t columns[4][2];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const int n = first_column + 8 * j;
      load_right<kTransposed>(columns[j], kTransposed ? weights.at(k, n) : weights.at(n, k), weights.kPitch);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      std::uint32_t pixels[4];
      load_left<false>(pixels, input.at(first_row + 16 * i, k), input.kPitch);
#pragma unroll
      for (int j = 0; j < 4; ++j) multiply_add<T>(result[i][j], pixels, columns[j]);
    }
  }
}

// On a multiprocessor at once.
template <int kOutputs>
inline constexpr int k1x1Blocks = kOutputs == 64 ? 3 : 2;

template <class T, int kOutputs, bool kTransposed, class Sink>
static __global__ void __launch_bounds__(2 * kOutputs, k1x1Blocks<kOutputs>)
    conv_1x1_kernel(Product<T> product, BlockGrid grid, Sink sink) {
  using Buffers = Buffers1x1<T, kOutputs, kTransposed>;
  constexpr int kAhead = Buffers::kStages - 1;
  const int chunks = divide_up(product.source.shape.c, kChunk),
            first_output = grid.channel_block() * kOutputs;
  const int first_row = warp_index() % 2 * 64, first_column = warp_index() / 2 * 32;

  wait_for_earlier_kernel();
  const auto sums =
      Buffers::Output::cleared_sums(shared_memory<T>() + Buffers::kRingSize, first_output, product.outputs);
  for (int tile = grid.pixel_block(); tile < grid.tiles; tile += grid.pixel_blocks) {
    const auto pixel_of = rows_from(tile * Buffers::kPixels, product.source.shape.pixels());
    const auto start_loads = [&](int chunk) {
      if (chunk < chunks) {
        const int k = chunk * kChunk;
        Buffers::input(chunk).start_load(product.source, k, pixel_of);
        Buffers::weights(chunk).start_load(
            product.weights, kTransposed ? first_output : k,
            rows_from(kTransposed ? k : first_output, product.weights.shape.n));
      }
      end_copy_group();  // even an empty one, so that groups can be counted
    };
    for (int chunk = 0; chunk < kAhead; ++chunk) start_loads(chunk);

    float result[4][4][4] = {};
    for (int chunk = 0; chunk < chunks; ++chunk) {
      // Rows past the last pixel are normalised too, which does no harm: no sink gets their results.
      Buffers::input(chunk).template finish_load<kAhead - 1>(product.norm, chunk * kChunk, ~0U);
      __syncthreads();
      start_loads(chunk + kAhead);
      multiply_chunk<Buffers, kTransposed, T>(result, chunk, first_row, first_column);
    }
    __syncthreads();
    Buffers::output().write(result, first_row, first_column);
    __syncthreads();
    Buffers::output().drain(sink, pixel_of, sums);
    __syncthreads();
  }
  product.partials.add(sums, grid.pixel_block(), sink);
}

// The kernel's geometry for one call.
template <int kOutputs, bool kTransposed>
struct Conv1x1 {
  using Sizes = Buffers1x1<Float16, kOutputs, kTransposed>;
  static constexpr std::size_t kSharedBytes = 2 * Sizes::kRingSize + Sizes::Output::kSumBytes;
  static constexpr int kBlockOutputs = kOutputs;
  BlockGrid grid;

  Conv1x1(const Shape& source, int outputs, int /*dilation*/)
      : grid(divide_up(source.pixels(), Sizes::kPixels), divide_up(outputs, kOutputs),
             resident_blocks(kSharedBytes, k1x1Blocks<kOutputs>)) {}

  template <class T, class Sink>
  void run(const Product<T>& product, const Sink& sink, const Queue& queue) const {
    launch(conv_1x1_kernel<T, kOutputs, kTransposed, Sink>, grid.grid(),
           {Sizes::kThreads, kSharedBytes, true}, queue, product, grid, sink);
  }
};

}  // namespace gyrus::cuda
