#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/precision.h"
#include "kernels/portable/view.h"

// Eight 16-bit values: the most that a thread moves in one instruction.
namespace gyrus::cuda {

inline constexpr int kVectorWidth = 8;
using Floats = portable::Pack<kVectorWidth>;

// As they lie in memory, two to a word. Nothing waits for a load of these until they are widened.
struct alignas(16) Vector {
  std::uint32_t word[4] = {};
};

inline bool fills_vectors(const Operand& operand) {
  return (operand.offset | operand.shape.c | operand.pitch) % kVectorWidth == 0;
}

// Calls `[]<class T>() {...}` with the C++ type of a 16-bit precision.
template <class Visit>
auto with_narrow_type(DType precision, const Visit& visit) {
  return precision == DType::kBF16 ? visit.template operator()<BFloat16>() : visit.template operator()<Float16>();
}

// Half 0 of a word is its lower one.
template <class T>
__device__ float widen_half(std::uint32_t word, int half) {
  const auto bits = static_cast<std::uint16_t>(word >> 16 * half);
  T value;
  memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return static_cast<float>(value);
}

template <class T>
__device__ std::uint32_t round_pair(float low, float high) {
  std::uint32_t word = 0;
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, BFloat16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
#else
  const T pair[] = {T(low), T(high)};
  memcpy(&word, pair, sizeof word);
#endif
  return word;
}

template <class T>
__device__ Floats widen(const Vector& vector) {
  Floats values;
#pragma unroll
  for (int i = 0; i < kVectorWidth; ++i) values.lane[i] = widen_half<T>(vector.word[i / 2], i % 2);
  return values;
}

template <class T>
__device__ Vector round_to(const Floats& values) {
  Vector vector;
#pragma unroll
  for (int i = 0; i < kVectorWidth; i += 2) vector.word[i / 2] = round_pair<T>(values.lane[i], values.lane[i + 1]);
  return vector;
}

template <class T>
__device__ Vector& vector_at(T* address) {
  return *reinterpret_cast<Vector*>(address);
}

// Zeros for an absent operand, or for a negative pixel.
template <class T>
__device__ Vector fetch(const portable::View<T>& tensor, int pixel, int channel) {
  Vector vector;
  if (tensor && pixel >= 0) vector = vector_at(tensor.address(pixel, channel));
  return vector;
}

template <class T>
__device__ void put(const portable::View<T>& tensor, int pixel, int channel, const Floats& values) {
  vector_at(tensor.address(pixel, channel)) = round_to<T>(values);
}

inline __device__ Floats per_channel(const portable::View<float>& values, int channel, int row = 0) {
  return portable::load<kVectorWidth>(values.address(row, channel));
}

}  // namespace gyrus::cuda
