#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "kernels/bfloat16.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/portable/mil_cell.h"

// The top-K MIL loss. One block pools, selects, and writes the loss and the gradient of one image; a last
// warp adds up the images' losses. Every sum has a fixed order.
namespace gyrus::cuda {

inline constexpr int kMostMilThreads = 1024;
inline constexpr int kDigitBits = 8, kDigits = 1 << kDigitBits;

// Lane 0 gets the sum.
inline __device__ float warp_sum(float value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value += __shfl_down_sync(kAllLanes, value, distance);
  return value;
}

// Only a square's maximum has a gradient, and pixels outside whole squares have none.
template <class T>
__device__ void clear_gradient(const portable::MilMap<T>& map, int image) {
  if (map.settings.pool == 1) return;
  const int pixels = map.logits.shape.h * map.logits.shape.w;
  for (int pixel = static_cast<int>(threadIdx.x); pixel < pixels; pixel += static_cast<int>(blockDim.x))
    map.dlogits.set_scalar(image * pixels + pixel, 0, 0);
  __syncthreads();
}

// A warp for a map of up to 32 cells. Each lane holds one, and counts those that come before it.
template <class T>
static __global__ void __launch_bounds__(kWarp) small_mil_kernel(portable::MilMap<T> map, float* losses) {
  const int image = static_cast<int>(blockIdx.x), lane = static_cast<int>(threadIdx.x), k = map.top_k[image];
  clear_gradient(map, image);
  const portable::MilCell cell = lane < map.cells ? map.cell(image, lane) : portable::MilCell{};
  const std::uint32_t key = cell.key();
  int ahead = 0;
  for (int other = 0; other < map.cells; ++other) {
    const std::uint32_t other_key = __shfl_sync(kAllLanes, key, other);
    ahead += other_key > key || (other_key == key && other < lane) ? 1 : 0;
  }
  const float loss = warp_sum(lane < map.cells ? map.score(cell, k, ahead < k) : 0);
  if (lane == 0) losses[image] = loss;
}

// The leading digits of a float that tell values of type T apart.
template <class T>
inline constexpr int kKeyBits = std::is_same_v<T, BFloat16> ? 16
                                : sizeof(T) == 2            ? 24
                                                            : 32;

// Gives each cell of a map a unique rank: the bits of its logit, followed by its index reversed, so that ties
// go to the lower index. The rank has as few digits as possible.
struct Ranking {
  int key_bits, index_bits, last_index;

  Ranking(int logit_bits, int cells)
      : key_bits(logit_bits),
        index_bits(round_up(static_cast<int>(std::bit_width(cells - 1U)), kDigitBits)),
        last_index(cells - 1) {}

  __device__ std::uint64_t operator()(const portable::MilCell& cell, int index) const {
    return std::uint64_t{cell.key() >> (32 - key_bits)} << index_bits |
           static_cast<unsigned>(last_index - index);
  }
};

// Radix selection: finds the k-th largest rank, for 0 < k < cells, one digit at a time from the top. Each
// pass counts the values of the next digit among the ranks whose earlier digits equal those of the k-th. It
// stops early once all of those are among the k largest.
template <class T>
static __device__ std::uint64_t select_threshold(const portable::MilMap<T>& map, const Ranking& ranking,
                                                 int image, int k) {
  __shared__ int counts[kDigits];
  __shared__ int chosen_digit, chosen_count, still_wanted;
  const int thread = static_cast<int>(threadIdx.x);
  std::uint64_t prefix = 0;
  for (int shift = ranking.key_bits + ranking.index_bits - kDigitBits;; shift -= kDigitBits) {
    if (thread < kDigits) counts[thread] = 0;
    __syncthreads();
    for (int index = thread; index < map.cells; index += static_cast<int>(blockDim.x)) {
      const std::uint64_t leading = ranking(map.cell(image, index), index) >> shift;
      if (leading >> kDigitBits == prefix) atomicAdd(&counts[leading % kDigits], 1);
    }
    __syncthreads();
    if (thread < kDigits && counts[thread] > 0) {
      int above = 0;
      for (int digit = thread + 1; digit < kDigits; ++digit) above += counts[digit];
      if (above < k && k <= above + counts[thread]) {
        chosen_digit = thread;
        chosen_count = counts[thread];
        still_wanted = k - above;
      }
    }
    __syncthreads();
    prefix = prefix << kDigitBits | static_cast<unsigned>(chosen_digit);
    k = still_wanted;
    if (k == chosen_count || shift == 0) return prefix << shift;
  }
}

// A block of at least kDigits threads for a map of any size.
template <class T>
static __global__ void __launch_bounds__(kMostMilThreads)
    large_mil_kernel(portable::MilMap<T> map, Ranking ranking, float* losses) {
  __shared__ float by_warp[kMostMilThreads / kWarp];
  const int image = static_cast<int>(blockIdx.x), k = map.top_k[image];
  const int thread = static_cast<int>(threadIdx.x), threads = static_cast<int>(blockDim.x);
  clear_gradient(map, image);
  const std::uint64_t threshold = k > 0 && k < map.cells ? select_threshold(map, ranking, image, k) : 0;

  float loss = 0;
  for (int index = thread; index < map.cells; index += threads) {
    const portable::MilCell cell = map.cell(image, index);
    loss += map.score(cell, k, k > 0 && ranking(cell, index) >= threshold);
  }
  loss = warp_sum(loss);
  if (thread % kWarp == 0) by_warp[thread / kWarp] = loss;
  __syncthreads();
  if (thread >= kWarp) return;
  loss = warp_sum(thread < threads / kWarp ? by_warp[thread] : 0);
  if (thread == 0) losses[image] = loss;
}

static __global__ void __launch_bounds__(kWarp)
    total_loss_kernel(const float* losses, int images, float* total) {
  float loss = 0;
  for (int image = static_cast<int>(threadIdx.x); image < images; image += kWarp) loss += losses[image];
  loss = warp_sum(loss);
  if (threadIdx.x == 0) *total = loss;
}

// The workspace holds one float for each image.
template <class T>
void run_mil_loss(const Call& call, const Queue& queue) {
  const portable::MilMap<T> map(call);
  const int images = map.logits.shape.n;
  auto* const losses = static_cast<float*>(call.workspace);
  if (map.cells <= kWarp) {
    launch(small_mil_kernel<T>, dim3(images), {kWarp}, queue, map, losses);
  } else {
    const int threads = map.cells <= 2 * kMostMilThreads ? kDigits : kMostMilThreads;
    launch(large_mil_kernel<T>, dim3(images), {threads}, queue, map, Ranking(kKeyBits<T>, map.cells), losses);
  }
  launch(total_loss_kernel, dim3(1), {kWarp}, queue, losses, images, call.outputs[0].as<float>());
}

}  // namespace gyrus::cuda
