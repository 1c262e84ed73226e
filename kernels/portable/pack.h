#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/host_device.h"
#include "kernels/attachments.h"
#include "kernels/round_pair.h"

// A loop over a pack's lanes, which becomes vector instructions on a CPU and is unrolled on a GPU.
#if defined(__CUDA_ARCH__)
#define GYRUS_LANES _Pragma("unroll")
#elif defined(_OPENMP)
#define GYRUS_LANES _Pragma("omp simd")
#else
#define GYRUS_LANES
#endif

// The CPU back end's packs are the compiler's vector types, which stay in registers. A GPU's are arrays.
#if defined(_OPENMP) && !defined(__CUDACC__)
#define GYRUS_VECTOR_PACKS
#ifdef __x86_64__
#include "kernels/portable/bf16_lanes.h"
#endif
#endif

namespace gyrus::portable {

template <int W, class T = float>
struct Lanes {
#ifdef GYRUS_VECTOR_PACKS
  using Type [[gnu::vector_size(W * sizeof(T)), gnu::aligned(alignof(T))]] = T;
#else
  using Type = T[W];
#endif
};

// W neighbouring channels of one pixel, in fp32 whatever their type in memory.
template <int W>
struct Pack {
  typename Lanes<W>::Type lane;

  Pack() = default;
  GYRUS_HD Pack(float value) { GYRUS_LANES for (int i = 0; i < W; ++i) lane[i] = value; }

  // In `expression`, GYRUS_OF(a) stands for a's whole vector on a CPU, and for each of its lanes in turn on a
  // GPU.
#ifdef GYRUS_VECTOR_PACKS
#define GYRUS_OF(pack) (pack).lane
#define GYRUS_ASSIGN(pack, expression) (pack).lane = (expression)
#else
#define GYRUS_OF(pack) (pack).lane[i]
#define GYRUS_ASSIGN(pack, expression) GYRUS_LANES for (int i = 0; i < W; ++i)(pack).lane[i] = (expression)
#endif
#define GYRUS_LANEWISE(declaration, expression) \
  friend GYRUS_HD Pack declaration {            \
    Pack result;                                \
    GYRUS_ASSIGN(result, expression);           \
    return result;                              \
  }
  GYRUS_LANEWISE(operator+(const Pack& a, const Pack& b), GYRUS_OF(a) + GYRUS_OF(b))
  GYRUS_LANEWISE(operator-(const Pack& a, const Pack& b), GYRUS_OF(a) - GYRUS_OF(b))
  GYRUS_LANEWISE(operator*(const Pack& a, const Pack& b), GYRUS_OF(a) * GYRUS_OF(b))
  GYRUS_LANEWISE(operator/(const Pack& a, const Pack& b), GYRUS_OF(a) / GYRUS_OF(b))
  GYRUS_LANEWISE(if_greater(const Pack& a, const Pack& b, const Pack& yes, const Pack& no),
                 GYRUS_OF(a) > GYRUS_OF(b) ? GYRUS_OF(yes) : GYRUS_OF(no))
  GYRUS_LANEWISE(if_equal(const Pack& a, const Pack& b, const Pack& yes, const Pack& no),
                 GYRUS_OF(a) == GYRUS_OF(b) ? GYRUS_OF(yes) : GYRUS_OF(no))
#undef GYRUS_LANEWISE
#undef GYRUS_ASSIGN
#undef GYRUS_OF

  // Written so that NaN stays NaN.
  friend GYRUS_HD Pack relu(const Pack& a) { return if_greater(0, a, 0, a); }
  friend GYRUS_HD Pack activate(Activation activation, const Pack& a) {
    if (activation == Activation::kRelu) return relu(a);
    if (activation == Activation::kNone) return a;
    return if_greater(0, a, a * negative_slope(Activation::kLeakyRelu), a);
  }
  // The gradient of an activation's input, from that of its output y. Only the sign of y counts.
  friend GYRUS_HD Pack activation_gradient(Activation activation, const Pack& y, const Pack& dy) {
    if (activation == Activation::kRelu) return if_greater(y, 0, dy, 0);
    return if_greater(y, 0, dy, dy * negative_slope(activation));
  }
  friend GYRUS_HD Pack sqrt(const Pack& a) {
    Pack result;
    GYRUS_LANES for (int i = 0; i < W; ++i) result.lane[i] = sqrtf(a.lane[i]);
    return result;
  }
  GYRUS_HD Pack& operator+=(const Pack& other) { return *this = *this + other; }
};

// On a GPU, W values move in as few instructions as their alignment allows; the launcher picks a W for
// which that alignment holds. Host tests of the GPU's kernels define this too, and check the alignment.
#ifdef __CUDA_ARCH__
#define GYRUS_WHOLE_PACKS
#endif

template <class T, int W>
struct alignas(sizeof(T) * W < 16 ? sizeof(T) * W : 16) StoredPack {
  T lane[W];
};

template <int W, class T>
GYRUS_HD Pack<W> load(const T* source) {
#ifdef GYRUS_WHOLE_PACKS
  const auto stored = *reinterpret_cast<const StoredPack<T, W>*>(source);
  source = stored.lane;
#endif
  Pack<W> pack;
#ifdef GYRUS_VECTOR_PACKS
  if constexpr (std::is_same_v<T, float>) {
    pack.lane = *reinterpret_cast<const typename Lanes<W>::Type*>(source);
    return pack;
  }
#ifdef GYRUS_AVX512_BF16
  if constexpr (std::is_same_v<T, BFloat16> && W >= 4) {
    float lanes[W];
    widen(source, W, lanes);
    return load<W>(lanes);
  }
#endif
  if constexpr (std::is_same_v<T, std::uint8_t> || std::is_same_v<T, std::int16_t>) {
    // Through 16 and 32 bits, since the compiler has vector instructions only for conversions that double the
    // width.
    const auto shorts = __builtin_convertvector(*reinterpret_cast<const typename Lanes<W, T>::Type*>(source),
                                                typename Lanes<W, std::int16_t>::Type);
    pack.lane = __builtin_convertvector(__builtin_convertvector(shorts, typename Lanes<W, int>::Type),
                                        typename Lanes<W>::Type);
    return pack;
  }
#endif
  GYRUS_LANES for (int i = 0; i < W; ++i) pack.lane[i] = static_cast<float>(source[i]);
  return pack;
}

// For values that the running loop does not write. A GPU's compiler may then keep them in registers, which it
// cannot do with an ordinary load, since any store might change that.
template <int W>
GYRUS_HD Pack<W> load_unchanging(const float* source) {
#ifdef __CUDA_ARCH__
  if constexpr (W % 4 == 0) {
    Pack<W> pack;
    GYRUS_LANES for (int i = 0; i < W; i += 4) {
      asm("ld.global.v4.f32 {%0, %1, %2, %3}, [%4];"
          : "=f"(pack.lane[i]), "=f"(pack.lane[i + 1]), "=f"(pack.lane[i + 2]), "=f"(pack.lane[i + 3])
          : "l"(__cvta_generic_to_global(source + i)));
    }
    return pack;
  }
#endif
  return load<W>(source);
}

template <int W, class T>
GYRUS_HD void store(T* target, const Pack<W>& pack) {
#ifdef GYRUS_WHOLE_PACKS
  if constexpr (W % 2 == 0 && (std::is_same_v<T, BFloat16> || std::is_same_v<T, Float16>)) {
    StoredPack<std::uint32_t, W / 2> pairs;
    GYRUS_LANES for (int i = 0; i < W; i += 2) pairs.lane[i / 2] =
        round_pair<T>(pack.lane[i], pack.lane[i + 1]);
    *reinterpret_cast<decltype(pairs)*>(target) = pairs;
  } else {
    StoredPack<T, W> stored;
    GYRUS_LANES for (int i = 0; i < W; ++i) stored.lane[i] = static_cast<T>(pack.lane[i]);
    *reinterpret_cast<StoredPack<T, W>*>(target) = stored;
  }
#else
#ifdef GYRUS_VECTOR_PACKS
  if constexpr (std::is_same_v<T, float>) {
    *reinterpret_cast<typename Lanes<W>::Type*>(target) = pack.lane;
    return;
  }
#ifdef GYRUS_AVX512_BF16
  if constexpr (std::is_same_v<T, BFloat16> && W >= 4) {
    float lanes[W];
    store(lanes, pack);
    return narrow(lanes, W, target);
  }
#endif
#endif
  GYRUS_LANES for (int i = 0; i < W; ++i) target[i] = static_cast<T>(pack.lane[i]);
#endif
}

}  // namespace gyrus::portable
