#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/images/image.h"

namespace gyrus {

// A file's own account of where its voxels lie, kept as stored so that outputs can repeat it.
struct NiftiGeometry {
  int qform_code = 0;
  int sform_code = 0;
  int space_units = 0;
  std::array<double, 4> pixdim{1, 1, 1, 1};  // qfac, then the voxel size
  Vector3 quaternion{};
  Vector3 offset{};
  Affine sform;
};

struct NiftiHeader : ImageHeader {
  std::vector<int> shape;  // every axis, as stored
  NiftiGeometry geometry;
  std::string description;

  int datatype = 0;  // NIfTI's code
  int voxel_bytes = 0;
  bool swapped = false;
  bool separate_voxels = false;  // a .hdr beside an .img
  std::int64_t voxel_offset = 0;
  double slope = 1;
  double intercept = 0;

  // From the start of a NIfTI-1 or NIfTI-2 file, compressed or not. `name` is for messages.
  static NiftiHeader parse(std::string_view bytes, const std::string& name);
  // A header for new images on `grid`, with equal qform and sform.
  static NiftiHeader for_grid(const Grid& grid);

  std::string type_name() const;
  std::int64_t data_bytes() const { return grid.voxel_count() * frames * voxel_bytes; }
};

}  // namespace gyrus
