#pragma once

#include <algorithm>
#include <type_traits>

#include "kernels/cuda/divisor.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/portable/launcher.h"

namespace gyrus::cuda {

inline constexpr int kTileThreads = 256;

// How threads cover a (pixel, channel) array. A block is `rows` pixels of `columns` packs, so that a warp
// reads memory in order. Each thread keeps its channels and strides over the pixels.
struct Tiling {
  int columns, rows;
  int pixel_blocks, channel_blocks;

  Tiling(int pixels, int packs, int most_columns, int most_blocks) {
    channel_blocks = divide_up(packs, most_columns);
    columns = divide_up(packs, channel_blocks);
    rows = std::min(kTileThreads / columns, pixels);
    pixel_blocks = std::min(divide_up(pixels, rows), divide_up(most_blocks, channel_blocks));
  }

  dim3 grid() const { return {static_cast<unsigned>(pixel_blocks), static_cast<unsigned>(channel_blocks)}; }
  GYRUS_HD int threads() const { return rows * columns; }
  Block block() const { return {.threads = threads(), .starts_early = true}; }

  __device__ int first_pack() const { return static_cast<int>(blockIdx.y) * columns; }
  __device__ int pack() const { return first_pack() + static_cast<int>(threadIdx.x) % columns; }
  __device__ int first_pixel() const {
    return static_cast<int>(blockIdx.x) * rows + static_cast<int>(threadIdx.x) / columns;
  }
  __device__ int pixel_step() const { return pixel_blocks * rows; }
};

// A shape that finds a pixel's slice, row and column without dividing.
struct Sites : Shape {
  Divisor width, height;

  explicit Sites(const Shape& shape) : Shape(shape), width(shape.w), height(shape.h) {}

  template <int W>
  __device__ portable::Site<W> at(int pixel, int channel) const {
    portable::Site<W> site(*this, pixel, channel);
    const int row = pixel / width;  // these take the place of the constructor's slower divisions
    site.n = row / height;
    site.y = row % height;
    site.x = pixel % width;
    return site;
  }
};

template <int W, class Body>
static __global__ void __launch_bounds__(kTileThreads) map_kernel(Sites shape, Tiling tiling, Body body) {
  wait_for_earlier_kernel();
  const int channel = tiling.pack() * W;
  if (channel >= shape.c) return;
  for (int pixel = tiling.first_pixel(); pixel < shape.pixels(); pixel += tiling.pixel_step())
    body(shape.at<W>(pixel, channel));
}

// The sum of one column of a block's values, which lie row by row.
inline __device__ float column_total(const float* values, int rows, int width, int column) {
  float total = 0;
#pragma unroll 8
  for (int row = 0; row < rows; ++row) total += values[row * width + column];
  return total;
}

// The K sums of each of a block's threads, in shared memory. The threads lie in rows of `columns` packs, from
// `first_channel` on.
template <int W, int K>
struct BlockSums {
  float* by_thread;  // (K, thread, W)
  int columns, first_channel, channels;

  __device__ void put(const portable::Pack<W> (&sums)[K]) const {
    for (int k = 0; k < K; ++k) portable::store(own(k), sums[k]);
  }
  __device__ void get(portable::Pack<W> (&sums)[K]) const {
    for (int k = 0; k < K; ++k) sums[k] = portable::load<W>(own(k));
  }

  // Calls visit(channel, totals) with each channel's K totals over the block.
  template <class Visit>
  __device__ void for_each_total(const Visit& visit) const {
    __syncthreads();
    const int threads = static_cast<int>(blockDim.x), width = columns * W;
    for (int i = static_cast<int>(threadIdx.x); i < width && first_channel + i < channels; i += threads) {
      float totals[K];
      for (int k = 0; k < K; ++k)
        totals[k] = column_total(by_thread + k * threads * W, threads / columns, width, i);
      visit(first_channel + i, totals);
    }
  }
  // Into (K, channels).
  __device__ void write_row(float* row) const {
    for_each_total([&](int channel, const float* totals) {
      for (int k = 0; k < K; ++k) row[k * channels + channel] = totals[k];
    });
  }

 private:
  __device__ float* own(int k) const { return by_thread + (k * blockDim.x + threadIdx.x) * W; }
};

// A sum's first stage: each block adds up its pixels, into partials (pixel block, K, channel).
template <int W, int K, class Add>
static __global__ void __launch_bounds__(kTileThreads)
    partial_sum_kernel(Shape shape, Tiling tiling, Add add, float* partials) {
  alignas(16) __shared__ float by_thread[K * kTileThreads * W];
  wait_for_earlier_kernel();
  const int channel = tiling.pack() * W;

  portable::Pack<W> sums[K];
  for (int k = 0; k < K; ++k) sums[k] = 0;
  if (channel < shape.c) {
#pragma unroll 4
    for (int pixel = tiling.first_pixel(); pixel < shape.pixels(); pixel += tiling.pixel_step())
      add(portable::Site<W>(shape, pixel, channel), sums);
  }
  const BlockSums<W, K> block{by_thread, tiling.columns, tiling.first_pack() * W, shape.c};
  block.put(sums);
  block.write_row(partials + blockIdx.x * K * shape.c);
}

// The second stage: one block for every few channels adds up their `count` partials.
template <int K, class Finish>
static __global__ void __launch_bounds__(kTileThreads)
    finish_sum_kernel(int count, int channels, Tiling tiling, const float* partials, Finish finish) {
  constexpr int kInFlight = 8;
  __shared__ float by_thread[K][kTileThreads];
  wait_for_earlier_kernel();
  const int thread = static_cast<int>(threadIdx.x), channel = tiling.pack();

  float totals[K] = {};
  for (int first = tiling.first_pixel(); first < count; first += kInFlight * tiling.rows) {
    float terms[kInFlight][K];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int block = first + i * tiling.rows;
      for (int k = 0; k < K; ++k)
        terms[i][k] =
            block < count && channel < channels ? partials[(block * K + k) * channels + channel] : 0;
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      for (int k = 0; k < K; ++k) totals[k] += terms[i][k];
    }
  }
  for (int k = 0; k < K; ++k) by_thread[k][thread] = totals[k];
  __syncthreads();

  if (thread >= tiling.columns || channel >= channels) return;
  for (int k = 0; k < K; ++k) totals[k] = column_total(by_thread[k], tiling.rows, tiling.columns, thread);
  finish(channel, totals);
}

// Calls finish(channel, totals) with the K totals of partials (count, K, channel).
template <int K, class Finish>
void finish_sums(const float* partials, int count, int channels, const Queue& queue, Finish finish) {
  // Few channels are spread over many blocks, and many are read in whole cache lines.
  const Tiling tiling(count, channels, channels <= 2048 ? 8 : 32, 1);
  launch(finish_sum_kernel<K, Finish>, tiling.grid(), tiling.block(), queue, count, channels, tiling,
         partials, finish);
}

// A domain whose sites are all 8 channels wide, for a kernel that has checked its operands' alignment.
struct WholeVectors {
  static constexpr bool kPacked = true;
  Shape shape;
};

// Runs portable kernels of precision T, with packs of up to 16 bytes.
template <class T>
class Launcher : public portable::LauncherBase {
 public:
  Launcher(const Call& call, bool is_measuring, const Queue& queue)
      : LauncherBase(call, is_measuring), queue_(queue) {
    // Buffers start on 64 bytes, so this keeps every pack of every operand aligned.
    for (const Operand& operand : call.operands()) split_packs_at(operand.pitch | operand.offset);
  }

  using LauncherBase::measuring;

  template <class Domain, class Body>
  void map(Domain domain, Body body) {
    if (measuring()) return;
    const Shape shape = domain.shape;
    with_width(domain, [&](auto width) {
      const Tiling tiling(shape.pixels(), shape.c / width, kTileThreads, kMapBlocks);
      launch(map_kernel<decltype(width)::value, Body>, tiling.grid(), tiling.block(), queue_, Sites(shape),
             tiling, body);
    });
  }

  template <class Domain, int K, class Add, class Finish>
  void sum(Domain domain, portable::Terms<K>, Add add, Finish finish) {
    const Shape shape = domain.shape;
    with_width(domain, [&](auto width) {
      const Tiling first(shape.pixels(), shape.c / width, kSumColumns, kSumBlocks);
      float* const partials = scratch(std::int64_t{first.pixel_blocks} * K * shape.c);
      if (measuring()) return;
      launch(partial_sum_kernel<decltype(width)::value, K, Add>, first.grid(), first.block(), queue_, shape,
             first, add, partials);
      finish_sums<K>(partials, first.pixel_blocks, shape.c, queue_, finish);
    });
  }

 private:
  // Blocks that sum cover few channels and many pixels, which leaves fewer partial sums to add up afterwards.
  static constexpr int kMapBlocks = 16 * kMultiprocessors, kSumBlocks = 4 * kMultiprocessors,
                       kSumColumns = 16;

  template <class Visit>
  void with_width(const WholeVectors&, const Visit& visit) const {
    visit(std::integral_constant<int, 8>());
  }
  template <class Domain, class Visit>
  void with_width(const Domain& domain, const Visit& visit) const {
    if constexpr (Domain::kPacked) {
      const auto fits = [&](int width) { return width <= widest_pack() && domain.shape.c % width == 0; };
      if constexpr (sizeof(T) == 2) {
        if (fits(8)) return visit(std::integral_constant<int, 8>());
      }
      if (fits(4)) return visit(std::integral_constant<int, 4>());
    }
    visit(std::integral_constant<int, 1>());
  }

  Queue queue_;
};

}  // namespace gyrus::cuda
