#pragma once

#include <cstdint>

#include "kernels/cuda/vector.cuh"

// The instructions of compute capability 8.0 that the convolutions are built on. A host compiler gets them
// from tests/cuda/shim/matrix_instructions.h.
//
// A fragment is a small matrix that a warp holds in its registers. It is made of 8x8 blocks, and of each,
// lane l has row l / 4 at columns 2 * (l % 4) and the next: one word of 16-bit values, or two floats.
#ifdef __CUDACC__

namespace gyrus::cuda {

// c (16 x 8) += a (16 x 16) b (16 x 8). a's blocks are top left, bottom left, top right, bottom right. b's
// are its upper and lower half, each transposed. c has its upper block first.
template <class T>
__device__ void multiply_add(float (&c)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]) {
#define GYRUS_MMA(type)                                                      \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (std::is_same_v<T, BFloat16>) {
    GYRUS_MMA("bf16");
  } else {
    GYRUS_MMA("f16");
  }
#undef GYRUS_MMA
}

inline __device__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// Loads two or four 8x8 blocks from shared memory. Lane l points at row l % 8 of block l / 8.
template <bool kTransposes, int kBlocks>
__device__ void load_blocks(std::uint32_t (&block)[kBlocks], const void* row) {
#define GYRUS_LDMATRIX(option)                                                                \
  if constexpr (kBlocks == 2) {                                                               \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" option ".shared.b16 {%0, %1}, [%2];"         \
                 : "=r"(block[0]), "=r"(block[1])                                             \
                 : "r"(shared_address(row)));                                                 \
  } else {                                                                                    \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(block[0]), "=r"(block[1]), "=r"(block[2]), "=r"(block[3])             \
                 : "r"(shared_address(row)));                                                 \
  }
  if constexpr (kTransposes) {
    GYRUS_LDMATRIX(".trans")
  } else {
    GYRUS_LDMATRIX("")
  }
#undef GYRUS_LDMATRIX
}

// Starts a copy of 8 or 16 bytes into shared memory, past the registers. Unless `reads`, it writes zeros.
template <int kBytes>
__device__ void start_copy(void* target, const void* source, bool reads) {
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(target)),
                 "l"(source), "r"(reads ? 16 : 0));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(shared_address(target)), "l"(source),
                 "r"(reads ? 8 : 0));
  }
}

// The copies that this thread has started since the last call become a group.
inline __device__ void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all of this thread's groups but the latest kPending.
template <int kPending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

}  // namespace gyrus::cuda

#endif
