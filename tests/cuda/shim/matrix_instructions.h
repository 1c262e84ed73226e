#pragma once

#include <cstdint>
#include <span>

// What kernels/cuda/conv/mma/instructions.cuh gives a GPU, for fibers, from the fragment layouts in NVIDIA's
// PTX manual.
namespace gyrus::shim {

void load_blocks(std::span<std::uint32_t> blocks, const void* row, bool transposes);
void start_copy(void* target, const void* source, int bytes, bool reads);
void wait_for_copies(int pending_groups);

}  // namespace gyrus::shim

namespace gyrus::cuda {

template <class T>
void multiply_add(float (&c)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]);

template <bool kTransposes, int kBlocks>
void load_blocks(std::uint32_t (&block)[kBlocks], const void* row) {
  shim::load_blocks(block, row, kTransposes);
}

// The target holds NaN from now until the thread waits for it, so a read that comes too soon shows.
template <int kBytes>
void start_copy(void* target, const void* source, bool reads) {
  shim::start_copy(target, source, kBytes, reads);
}

void end_copy_group();

template <int kPending>
void wait_for_copies() {
  shim::wait_for_copies(kPending);
}

}  // namespace gyrus::cuda
