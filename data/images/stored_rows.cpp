#include "data/images/stored_rows.h"

#include <nifti1.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "data/wide_vectors.h"

namespace gyrus {
namespace {

template <class T>
GYRUS_WIDE_VECTORS void convert_as(const char* row, const NiftiHeader& header, float* values) {
  const int count = header.grid.size[0];
  if (!header.swapped && header.slope == 1 && header.intercept == 0) {
#pragma omp simd
    for (int x = 0; x < count; ++x) {
      using Unaligned [[gnu::aligned(1), gnu::may_alias]] = T;
      values[x] = static_cast<float>(reinterpret_cast<const Unaligned*>(row)[x]);
    }
    return;
  }
  for (int x = 0; x < count; ++x) {
    std::array<char, sizeof(T)> bytes;
    std::memcpy(bytes.data(), row + x * sizeof(T), sizeof(T));
    if (header.swapped) std::ranges::reverse(bytes);
    values[x] =
        static_cast<float>(static_cast<double>(std::bit_cast<T>(bytes)) * header.slope + header.intercept);
  }
}

}  // namespace

void convert_row(const char* stored, const NiftiHeader& header, float* values) {
  switch (header.datatype) {
    case DT_UINT8:
      return convert_as<std::uint8_t>(stored, header, values);
    case DT_INT8:
      return convert_as<std::int8_t>(stored, header, values);
    case DT_UINT16:
      return convert_as<std::uint16_t>(stored, header, values);
    case DT_INT16:
      return convert_as<std::int16_t>(stored, header, values);
    case DT_UINT32:
      return convert_as<std::uint32_t>(stored, header, values);
    case DT_INT32:
      return convert_as<std::int32_t>(stored, header, values);
    case DT_UINT64:
      return convert_as<std::uint64_t>(stored, header, values);
    case DT_INT64:
      return convert_as<std::int64_t>(stored, header, values);
    case DT_FLOAT32:
      return convert_as<float>(stored, header, values);
    case DT_FLOAT64:
      return convert_as<double>(stored, header, values);
    default:
      throw Error("{} voxels passed the header's check", header.type_name());
  }
}

bool is_zero_row(const char* stored, const NiftiHeader& header) {
  const std::size_t bytes = std::size_t{1} * header.grid.size[0] * header.voxel_bytes;
  return header.intercept == 0 && stored[0] == 0 && std::memcmp(stored, stored + 1, bytes - 1) == 0;
}

}  // namespace gyrus
