#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/host_device.h"

namespace gyrus {

enum class DType : std::uint8_t { kF32, kBF16, kF16, kI32, kU8 };

constexpr std::size_t size_of(DType type) {
  return type == DType::kU8 ? 1 : type == DType::kBF16 || type == DType::kF16 ? 2 : 4;
}

// A set of types, such as {DType::kF32, DType::kBF16}.
class DTypes {
 public:
  constexpr DTypes(std::initializer_list<DType> types) {
    for (const DType type : types) bits_ |= 1U << static_cast<int>(type);
  }
  constexpr bool contains(DType type) const { return (bits_ >> static_cast<int>(type) & 1) != 0; }

 private:
  unsigned bits_ = 0;
};

constexpr std::string_view name_of(DType type) {
  constexpr std::string_view kNames[] = {"fp32", "bf16", "fp16", "int32", "bytes"};
  return kNames[static_cast<int>(type)];
}

// A tensor lies in memory as (n, d, h, w, c), channels last, and weights as (out, d, h, w, in). The depth d
// is 1 in 2D, and is declared last so that {n, h, w, c} is a 2D shape. A vector is {1, 1, 1, c}.
struct Shape {
  int n = 0, h = 0, w = 0, c = 0, d = 1;

  // Ops that work in the plane take each slice as an image of its own.
  GYRUS_HD int slices() const { return n * d; }
  GYRUS_HD int pixels() const { return slices() * h * w; }
  // The pixels of one sample, or the taps of one filter.
  GYRUS_HD int positions() const { return d * h * w; }
  GYRUS_HD std::int64_t size() const { return std::int64_t{n} * d * h * w * c; }
  GYRUS_HD Shape with_channels(int channels) const { return {n, h, w, channels, d}; }
  GYRUS_HD Shape with_plane(int height, int width) const { return {n, height, width, c, d}; }
  bool operator==(const Shape&) const = default;
};

constexpr Shape vector_shape(int length) { return {1, 1, 1, length}; }

inline std::string to_string(const Shape& shape) {
  if (shape.d == 1) return fmt::format("({}, {}, {}, {})", shape.n, shape.h, shape.w, shape.c);
  return fmt::format("({}, {}, {}, {}, {})", shape.n, shape.d, shape.h, shape.w, shape.c);
}

template <class Integer>
GYRUS_HD constexpr Integer divide_up(Integer value, Integer divisor) {
  return (value + divisor - 1) / divisor;
}

template <class Integer>
GYRUS_HD constexpr Integer round_up(Integer value, Integer multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace gyrus
