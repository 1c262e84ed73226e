#pragma once

#include "benchmarks/kernels/ladders/product_rungs.h"
#include "kernels/cuda/conv/mma/tiles.cuh"

// The lower rungs of the matrix product and of the convolution on a GPU.
namespace gyrus::cuda::rungs {

// A block makes 16 pixels of 16 outputs on the first two rungs, and 64 of 32 on the third.
inline constexpr int kSide = 16, kPixels = 64, kOutputs = 32, kTerms = 32;

// A thread for each output. Every product costs two loads from global memory.
template <class T>
static __global__ void product_by_output(ladders::Product<T> p) {
  const int pixel = static_cast<int>(blockIdx.x * kSide + threadIdx.x / kSide);
  const int output = static_cast<int>(blockIdx.y * kSide + threadIdx.x % kSide);
  if (pixel >= p.pixels || output >= p.outputs) return;
  float sum = 0;
  for (int tap = 0; tap < p.taps; ++tap) {
    const T *x = p.under_tap(pixel, tap), *filter = p.filter(output) + tap * p.x.shape.c;
    for (int i = 0; x != nullptr && i < p.x.shape.c; ++i)
      sum += static_cast<float>(x[i]) * static_cast<float>(filter[i]);
  }
  p.write(pixel, output, sum);
}

// The block loads a square of each matrix into shared memory, and uses every number 16 times.
template <class T>
static __global__ void product_by_tile(ladders::Product<T> p) {
  __shared__ float patches[kSide][kSide], filters[kSide][kSide + 1];  // + 1: a column spans all the banks
  const int row = static_cast<int>(threadIdx.x / kSide), column = static_cast<int>(threadIdx.x % kSide);
  const int pixel = static_cast<int>(blockIdx.x * kSide) + row,
            first_output = static_cast<int>(blockIdx.y * kSide);
  float sum = 0;
  for (int first = 0; first < p.terms; first += kSide) {
    patches[row][column] = p.patch(pixel, first + column);
    filters[row][column] = p.weight(first_output + row, first + column);
    __syncthreads();
    for (int i = 0; i < kSide; ++i) sum += patches[row][i] * filters[column][i];
    __syncthreads();
  }
  p.write(pixel, first_output + column, sum);
}

// The same with tensor cores, where one instruction of a warp makes 16 x 8 x 16 products. Each of four warps
// has 16 pixels. Two threads load each pixel's part of the patches.
template <class T>
static __global__ void product_by_tensor_cores(ladders::Product<T> p) {
  constexpr int kPitch = padded_pitch(kTerms), kHalf = kTerms / 2;
  alignas(16) __shared__ T patches[kPixels][kPitch], filters[kOutputs][kPitch];
  const int first_pixel = static_cast<int>(blockIdx.x) * kPixels,
            first_output = static_cast<int>(blockIdx.y) * kOutputs;
  const int row = static_cast<int>(threadIdx.x) / 2, start = static_cast<int>(threadIdx.x) % 2 * kHalf;
  const int inputs = p.x.shape.c;
  float sums[kOutputs / 8][4] = {};
  for (int tap = 0; tap < p.taps; ++tap) {
    const T* const x = first_pixel + row < p.pixels ? p.under_tap(first_pixel + row, tap) : nullptr;
    for (int first = 0; first < inputs; first += kTerms) {
      for (int i = start; i < start + kHalf; ++i) {
        const bool is_input = first + i < inputs;
        patches[row][i] = is_input && x != nullptr ? x[first + i] : T(0);
        if (row < kOutputs)
          filters[row][i] = T(is_input ? p.weight(first_output + row, tap * inputs + first + i) : 0);
      }
      __syncthreads();
      for (int k = 0; k < kTerms; k += 16) {
        std::uint32_t a[4], b[2];
        load_left<false>(a, &patches[16 * warp_index()][k], kPitch);
#pragma unroll
        for (int j = 0; j < kOutputs / 8; ++j) {
          load_right<false>(b, &filters[8 * j][k], kPitch);
          multiply_add<T>(sums[j], a, b);
        }
      }
      __syncthreads();
    }
  }
#pragma unroll
  for (int i = 0; i < kOutputs / 8 * 4; ++i) {
    p.write(first_pixel + 16 * warp_index() + i % 4 / 2 * 8 + lane_index() / 4,
            first_output + i / 4 * 8 + lane_index() % 4 * 2 + i % 2, sums[i / 4][i % 4]);
  }
}

template <bool kSharesTiles>
void product(const Call& call, const Queue& queue) {
  with_type(call.precision(), [&]<class T>() {
    const ladders::Product<T> p(call);
    launch(kSharesTiles ? product_by_tile<T> : product_by_output<T>,
           dim3(divide_up(p.pixels, kSide), divide_up(p.outputs, kSide)), {kSide * kSide}, queue, p);
  });
}

inline void product_on_tensor_cores(const Call& call, const Queue& queue) {
  with_narrow_type(call.precision(), [&]<class T>() {
    const ladders::Product<T> p(call);
    launch(product_by_tensor_cores<T>, dim3(divide_up(p.pixels, kPixels), divide_up(p.outputs, kOutputs)),
           {2 * kPixels}, queue, p);
  });
}

}  // namespace gyrus::cuda::rungs
