#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

namespace gyrus {

// The caller's own array, described as NumPy does. Its values are read where they lie, as floats.
struct ArrayView {
  using Pointer = std::variant<const float*, const double*, const std::int8_t*, const std::uint8_t*,
                               const std::int16_t*, const std::uint16_t*, const std::int32_t*,
                               const std::uint32_t*, const std::int64_t*, const std::uint64_t*>;

  Pointer first;  // to the element whose indices are all 0
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;  // in elements, and of either sign

  // values[i] = first[offset + i * stride]
  void read(std::int64_t offset, std::int64_t stride, std::span<float> values) const;
};

}  // namespace gyrus
