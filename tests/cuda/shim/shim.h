#pragma once

// As much of CUDA C++ as the back end's kernels use, for a host compiler. Include it before anything else of
// the project's, and never beside CUDA's own headers.

#include <bit>
#include <utility>
#include <vector>

#include "kernels/cuda/launch.cuh"
#include "tests/cuda/shim/fibers.h"
#include "tests/cuda/shim/matrix_instructions.h"

#define __global__
#define __device__
#define __shared__ static  // blocks run one at a time
#define __grid_constant__
#define __launch_bounds__(...)
#define GYRUS_WHOLE_PACKS

namespace gyrus::cuda {

struct dim3 : shim::Index {
  dim3(unsigned columns, unsigned rows = 1) : Index{columns, rows} {}
};

inline const shim::Index& threadIdx = shim::thread_index;
inline const shim::Index& blockIdx = shim::block_index;
inline const shim::Index& blockDim = shim::block_size;

inline void __syncthreads() { shim::wait_for_block(); }

inline int __syncthreads_or(int mine) {
  static int any = 0;
  any = 0;
  __syncthreads();
  any |= mine;
  __syncthreads();
  const int result = any;
  __syncthreads();
  return result;
}

// Blocks and kernels run one at a time.
inline void __threadfence() {}
inline void wait_for_earlier_kernel() {}

inline std::vector<std::byte> dynamic_shared_memory;  // of the launch's exact size, and NaN at first
template <class T>
T* shared_memory() {
  return reinterpret_cast<T*>(dynamic_shared_memory.data());
}

// Every lane of the warp must take part, whatever the mask.
template <class T>
T __shfl_sync(unsigned /*mask*/, T value, unsigned lane) {
  return std::bit_cast<T>(shim::exchange_in_warp({std::bit_cast<std::uint32_t>(value)})[lane % kWarp][0]);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
  const unsigned lane = threadIdx.x % kWarp;
  return __shfl_sync(mask, value, lane + distance < kWarp ? lane + distance : lane);
}

inline int atomicAdd(int* target, int value) { return std::exchange(*target, *target + value); }

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, Block block, const Queue&,
            const Arguments&... arguments) {
  if (block.shared_bytes > kMostSharedBytes) throw Error("a block cannot have {} bytes", block.shared_bytes);
  if (shim::only_counts()) return;
  dynamic_shared_memory = std::vector(block.shared_bytes, std::byte{0xFF});
  shim::run_grid(grid, block.threads, [&] { kernel(arguments...); });
}

}  // namespace gyrus::cuda
