#pragma once

// Compiles a function a second time for AVX2, whose vectors are twice as wide as those that every x86-64 has.
// The processor picks its version when the program starts. AVX2 alone brings no fused multiply-add, so both
// give the same bits.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define GYRUS_WIDE_VECTORS [[gnu::flatten, gnu::target_clones("avx2", "default")]]
#else
#define GYRUS_WIDE_VECTORS
#endif
