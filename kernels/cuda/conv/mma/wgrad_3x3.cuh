#pragma once

#include "kernels/cuda/conv/mma/conv_3x3.cuh"

// The weight gradient of a 3x3 convolution with few channels:
//   dweights[out, tap, in] = the sum over pixels p of x[p, in] * dy[p - shift of the tap, out].
// Shifting dy and not x means that x, which is wider and may need normalising, is read with no halo. A block
// sums 32 inputs and kOutputs outputs over its tiles, in registers.
namespace gyrus::cuda {

template <class T>
struct WeightGradientProblem {
  View<T> x, dy;
  NormParameters norm;  // of x, if present
  int input_blocks;
  float* partials;  // (pixel block, out, tap, in)
};

template <class T>
using InnerTile = Tile<T, kTileSide * kTileSide, kChunk, k3x3Threads>;
template <class T, int kOutputs>
using GradientTile = Tile<T, kHaloSide * kHaloSide, kOutputs, k3x3Threads>;

// result (tap, 16 inputs) += kRows rows of a tile, for 8 outputs. Each row of dy is loaded once for three of
// x.
template <int kRows, int kDyPitch, class T>
__device__ void add_rows(float (&result)[9][2][4], const T* x, const T* dy, bool has_second_half) {
  constexpr int kPitch = InnerTile<T>::kPitch;
  std::uint32_t shifted[3][3][2];  // by the halo's row modulo 3, and by the shift across
#pragma unroll
  for (int halo_row = 0; halo_row < kRows + 2; ++halo_row) {
#pragma unroll
    for (int dx = 0; dx < 3; ++dx)
      load_right<true>(shifted[halo_row % 3][dx], dy + (halo_row * kHaloSide + 2 - dx) * kDyPitch, kDyPitch);
    const int row = halo_row - 2;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (row < 0 || (half == 1 && !has_second_half)) continue;
      std::uint32_t inputs[4];
      load_left<true>(inputs, x + row * kTileSide * kPitch + 16 * half, kPitch);
#pragma unroll
      for (int tap = 0; tap < 9; ++tap)
        multiply_add<T>(result[tap][half], inputs, shifted[(halo_row - tap / 3) % 3][tap % 3]);
    }
  }
}

// Each warp has 8 outputs. Where that leaves warps over, they share out the rows of the tile.
template <class T, int kOutputs>
static __global__ void __launch_bounds__(k3x3Threads, 3)
    wgrad_3x3_kernel(WeightGradientProblem<T> problem, Mosaic mosaic, BlockGrid grid) {
  constexpr int kWarpsAcross = kOutputs / 8, kWarpsDown = k3x3Threads / kWarp / kWarpsAcross;
  constexpr int kRows = kTileSide / kWarpsDown, kResultSize = kOutputs * 9 * kChunk;
  const InnerTile<T> x{shared_memory<T>()};
  const GradientTile<T, kOutputs> dy{x.data + x.kSize};
  const int inputs = problem.x.shape.c, outputs = problem.dy.shape.c;
  const int first_input = grid.channel_block() % problem.input_blocks * kChunk;
  const int first_output = grid.channel_block() / problem.input_blocks * kOutputs;
  const int band = warp_index() / kWarpsAcross, column = warp_index() % kWarpsAcross * 8;

  wait_for_earlier_kernel();
  float result[9][2][4] = {};
  for (int index = grid.pixel_block(); index < grid.tiles; index += grid.pixel_blocks) {
    const MosaicTile tile(mosaic, index);
    const unsigned present = x.start_load(problem.x, first_input, tile.inner());
    dy.start_load(problem.dy, first_output, tile.with_halo());
    end_copy_group();
    x.template finish_load<0>(problem.norm, first_input, present);
    __syncthreads();
    add_rows<kRows, dy.kPitch>(result, x.at(band * kRows * kTileSide, 0),
                               dy.at(band * kRows * kHaloSide, column), first_input + 16 < inputs);
    __syncthreads();
  }

  float* const by_band = shared_memory<float>();  // (band, out, tap, in)
#pragma unroll
  for (int i = 0; i < 9 * 2 * 4; ++i) {
    const int tap = i / 8, half = i / 4 % 2;
    const int in = 16 * half + i / 2 % 2 * 8 + lane_index() / 4, out = column + lane_index() % 4 * 2 + i % 2;
    by_band[band * kResultSize + (out * 9 + tap) * kChunk + in] = result[tap][half][i % 4];
  }
  __syncthreads();
  float* const partial = problem.partials + grid.pixel_block() * outputs * 9 * inputs;
  for (int i = static_cast<int>(threadIdx.x); i < kResultSize; i += k3x3Threads) {
    const int in = first_input + i % kChunk, row = first_output * 9 + i / kChunk;
    if (in < inputs && row < outputs * 9)
      partial[row * inputs + in] = column_total(by_band, kWarpsDown, kResultSize, i);
  }
}

template <class T>
void write_totals(const float* partials, int count, const View<T>& dweights, const Queue& queue) {
  finish_sums<1>(partials, count, static_cast<int>(dweights.shape.size()), queue,
                 [=] GYRUS_BODY(int i, const float* total) { dweights.set_scalar(0, i, *total); });
}

// The kernel's geometry for one call.
template <int kOutputs>
struct WeightGradient3x3 {
  static constexpr std::size_t kTileBytes =
      2 * (InnerTile<Float16>::kSize + GradientTile<Float16, kOutputs>::kSize);
  static constexpr std::size_t kSharedBytes = std::max(kTileBytes, sizeof(float) * k3x3Threads * 9 * 2 * 4);
  Mosaic mosaic;
  int input_blocks;
  BlockGrid grid;

  WeightGradient3x3(const Shape& x, int outputs, int dilation)
      : mosaic(x, dilation),
        input_blocks(divide_up(x.c, kChunk)),
        grid(mosaic.tiles(), input_blocks * divide_up(outputs, kOutputs), resident_blocks(kSharedBytes, 3)) {}

  template <class T>
  void run(const Call& call, const Queue& queue) const {
    auto* const partials = static_cast<float*>(call.workspace);
    const WeightGradientProblem<T> problem{View<T>(call.inputs[0]), View<T>(call.inputs[1]),
                                           NormParameters::of_input(call), input_blocks, partials};
    launch(wgrad_3x3_kernel<T, kOutputs>, grid.grid(), {k3x3Threads, kSharedBytes, true}, queue, problem,
           mosaic, grid);
    write_totals(partials, grid.pixel_blocks, View<T>(call.outputs[0]), queue);
  }
};

}  // namespace gyrus::cuda
