#pragma once

#include <cstddef>

#include "kernels/cuda/context.h"

// The one way in which a kernel is started. A host compiler gets its own `launch`, and the CUDA built-ins,
// from tests/cuda/shim/shim.h.
namespace gyrus::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;
// What a block may have on every GPU of compute capability 8.0 or later.
inline constexpr int kMostSharedBytes = 99 << 10;
// As many as an H100 has. Grids are sized by this constant and not by the real GPU, so that the order of a
// sum is the same on every card.
inline constexpr int kMultiprocessors = 132;

struct Block {
  int threads;
  std::size_t shared_bytes = 0;  // of shared_memory()
  // For a kernel that begins with wait_for_earlier_kernel(). From compute capability 9 on, it is then set up
  // while the kernel before it still runs ("programmatic dependent launch").
  bool starts_early = false;
};

}  // namespace gyrus::cuda

#ifdef __CUDACC__

#include "kernels/cuda/status.h"

namespace gyrus::cuda {

// Returns once the stream's previous kernel has finished, and lets the next one be set up.
inline __device__ void wait_for_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class T>
__device__ T* shared_memory() {
  extern __shared__ __align__(16) unsigned char bytes[];
  return reinterpret_cast<T*>(bytes);
}

inline bool gpu_starts_kernels_early() {
  int gpu = 0, major = 0;
  check(cudaGetDevice(&gpu), "name the GPU");
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu), "describe the GPU");
  return major >= 9;
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, Block block, const Queue& queue,
            const Arguments&... arguments) {
  if (block.shared_bytes > 0) {  // a kernel gets more than 48 KB only if it asks
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kMostSharedBytes),
          "give a kernel shared memory");
  }
  cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = grid,
                                  .blockDim = dim3(block.threads),
                                  .dynamicSmemBytes = block.shared_bytes,
                                  .stream = queue.stream,
                                  .attrs = &early,
                                  .numAttrs = block.starts_early && gpu_starts_kernels_early() ? 1U : 0U};
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

}  // namespace gyrus::cuda

#endif
