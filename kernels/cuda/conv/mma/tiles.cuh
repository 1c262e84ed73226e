#pragma once

#include "kernels/cuda/conv/mma/instructions.cuh"
#include "kernels/cuda/norm/sink_sums.cuh"

// Tiles of matrices in shared memory: loading them, reading them as the tensor cores' fragments, and handing
// results to a sink.
namespace gyrus::cuda {

inline constexpr int kChunk = 32;  // the channels of an input that are in shared memory at a time

inline __device__ int lane_index() { return static_cast<int>(threadIdx.x) % kWarp; }
inline __device__ int warp_index() { return static_cast<int>(threadIdx.x) / kWarp; }

// Elements from one row to the next. An odd number of vectors puts any eight rows in different banks.
GYRUS_HD constexpr int padded_pitch(int columns) { return (columns / kVectorWidth | 1) * kVectorWidth; }

// Starts to copy eight channels of a pixel. What lies outside the tensor becomes zero, as does pixel -1.
template <class T>
__device__ void start_vector_copy(T* target, const View<T>& source, int pixel, int channel) {
  const T* const address = source.address(pixel < 0 ? 0 : pixel, channel);
  const auto is_inside = [&](int skipped) { return pixel >= 0 && channel + skipped < source.shape.c; };
  if (source.pitch % kVectorWidth == 0) return start_copy<16>(target, address, is_inside(0));
  start_copy<8>(target, address, is_inside(0));
  start_copy<8>(target + 4, address + 4, is_inside(4));
}

// kRows pixels of kColumns channels, which a block of kThreads handles together. Each thread keeps to one
// vector of channels. `pixel_of(row)` gives a row's pixel, or a negative number; whole warps call it.
template <class T, int kRows, int kColumns, int kThreads>
struct Tile {
  static constexpr int kPitch = padded_pitch(kColumns), kSize = kRows * kPitch;
  static constexpr int kVectors = kColumns / kVectorWidth, kRowStep = kThreads / kVectors;
  static constexpr int kTurns = divide_up(kRows, kRowStep);

  T* data;

  static __device__ int column() { return static_cast<int>(threadIdx.x) % kVectors * kVectorWidth; }
  static __device__ int row(int turn) { return static_cast<int>(threadIdx.x) / kVectors + turn * kRowStep; }
  __device__ T* at(int row_index, int column_index) const { return data + row_index * kPitch + column_index; }

  // Returns a bit for each turn in which this thread's row was a pixel.
  template <class PixelOf>
  __device__ unsigned start_load(const View<T>& source, int first_channel, const PixelOf& pixel_of) const {
    unsigned present = 0;
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      const int pixel = pixel_of(row(turn));
      if (kRows % kRowStep != 0 && row(turn) >= kRows) continue;
      start_vector_copy(at(row(turn), column()), source, pixel, first_channel + column());
      if (pixel >= 0) present |= 1U << turn;
    }
    return present;
  }

  // Waits for this thread's copies, and replaces them by relu(norm(x)) if `norm` is present. Padding stays
  // zero.
  template <int kPendingGroups>
  __device__ void finish_load(const NormParameters& norm, int first_channel, unsigned present) const {
    const int channel = first_channel + column();
    if (!norm.gamma || channel >= norm.gamma.shape.c) return wait_for_copies<kPendingGroups>();
    const Affine affine = norm.affine(channel);
    wait_for_copies<kPendingGroups>();
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      if ((present >> turn & 1) == 0) continue;
      Vector& vector = vector_at(at(row(turn), column()));
      vector = round_to<T>(relu(affine(widen<T>(vector))));
    }
  }

  // A warp's result: kDown x kAcross fragments of 16 x 8.
  template <int kDown, int kAcross>
  __device__ void write(const float (&fragments)[kDown][kAcross][4], int first_row, int first_column) const {
    T* const corner = at(first_row + lane_index() / 4, first_column + lane_index() % 4 * 2);
#pragma unroll
    for (int i = 0; i < 2 * kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const float* const pair = fragments[i / 2][j] + i % 2 * 2;
        *reinterpret_cast<std::uint32_t*>(corner + 8 * i * kPitch + 8 * j) = round_pair<T>(pair[0], pair[1]);
      }
    }
  }

  // Between tiles a thread's sums wait in shared memory, since the product needs all the registers. They are
  // for the channels from `first_channel` on, of a tensor that has `channels`.
  static constexpr int kSumBytes = sizeof(Sums) * kThreads;
  static __device__ BlockSums<kVectorWidth, 2> cleared_sums(void* memory, int first_channel, int channels) {
    const BlockSums<kVectorWidth, 2> block{static_cast<float*>(memory), kVectors, first_channel, channels};
    block.put({0, 0});
    return block;
  }

  // Hands the tile to a sink.
  template <class Sink, class PixelOf>
  __device__ void drain(const Sink& sink, const PixelOf& pixel_of,
                        const BlockSums<kVectorWidth, 2>& block) const {
    constexpr int kInFlight = kTurns < 4 ? kTurns : 4;
    static_assert(kRows % (kRowStep * kInFlight) == 0);
    const int channel = block.first_channel + column(), channels = block.channels;
    const auto constants = sink.prepare(channel < channels ? channel : 0);
    Sums sums;
    block.get(sums);
#pragma unroll 1
    for (int turn = 0; turn < kTurns; turn += kInFlight) {
      int pixel[kInFlight];
      decltype(sink.fetch(0, 0)) fetched[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        pixel[i] = pixel_of(row(turn + i));
        if (channel >= channels) pixel[i] = -1;
        fetched[i] = sink.fetch(pixel[i], channel);
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (pixel[i] < 0) continue;
        const Vector value = vector_at(at(row(turn + i), column()));
        sink.take(constants, fetched[i], widen<T>(value), pixel[i], channel, sums);
      }
    }
    block.put(sums);
  }
};

// Fragments for multiply_add, from a matrix in shared memory. `corner` is the fragment's first element.

// a (m, k), where memory holds (m, k), or (k, m) if kTransposed.
template <bool kTransposed, class T>
__device__ void load_left(std::uint32_t (&a)[4], const T* corner, int pitch) {
  const int lane = lane_index(), m = lane / 8 % 2 * 8, k = lane / 16 * 8;
  load_blocks<kTransposed>(a,
                           corner + (kTransposed ? (k + lane % 8) * pitch + m : (m + lane % 8) * pitch + k));
}

// b (k, n), where memory holds (n, k), or (k, n) if kTransposed.
template <bool kTransposed, class T>
__device__ void load_right(std::uint32_t (&b)[2], const T* corner, int pitch) {
  const int lane = lane_index(), k = lane / 8 % 2 * 8;
  load_blocks<kTransposed>(b, corner + (kTransposed ? (k + lane % 8) * pitch : lane % 8 * pitch + k));
}

// The blocks that an H100 holds at once, if its registers allow `most_each` on a multiprocessor.
inline int resident_blocks(std::size_t shared_bytes, int most_each) {
  constexpr std::size_t kSharedBytes = 228 << 10, kReservedBytes = 1 << 10;
  return kMultiprocessors * std::min<int>(most_each, kSharedBytes / (shared_bytes + kReservedBytes));
}

// A block works on every `pixel_blocks`-th tile of pixels, for one run of channels. Blocks that share their
// pixels are neighbours, so they run at the same time and meet in the cache.
struct BlockGrid {
  int tiles, channel_blocks, pixel_blocks;

  BlockGrid(int tile_count, int channel_block_count, int most_blocks)
      : tiles(tile_count), channel_blocks(channel_block_count) {
    const int rounds = divide_up(tiles, std::max(most_blocks / channel_blocks, 1));
    pixel_blocks = divide_up(tiles, rounds);
  }

  dim3 grid() const { return {static_cast<unsigned>(pixel_blocks * channel_blocks)}; }
  __device__ int channel_block() const { return static_cast<int>(blockIdx.x) % channel_blocks; }
  __device__ int pixel_block() const { return static_cast<int>(blockIdx.x) / channel_blocks; }
};

// What a forward convolution and a data gradient have in common: a product of `source` with the weights.
template <class T>
struct Product {
  View<T> source, weights;
  NormParameters norm;  // of the source, if present
  int outputs;
  Partials partials;
};

}  // namespace gyrus::cuda
