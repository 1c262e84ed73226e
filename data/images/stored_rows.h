#pragma once

#include <cstdint>

#include "data/images/nifti_header.h"

// Voxels as a file stores them. Every format describes its own with a NiftiHeader.
namespace gyrus {

inline constexpr double kMaxVoxels = 0x1p31;
inline constexpr std::uintmax_t kMaxImageFileBytes = std::uintmax_t{1} << 34;  // that many of 8 bytes

// In bytes, from the first voxel.
inline std::int64_t row_offset(const NiftiHeader& header, int y, int z, int frame) {
  return (frame * header.grid.voxel_count() + header.grid.offset(0, y, z)) * header.voxel_bytes;
}

// As Image::read_row and Image::row_is_zero.
void convert_row(const char* stored, const NiftiHeader& header, float* values);
bool is_zero_row(const char* stored, const NiftiHeader& header);

}  // namespace gyrus
