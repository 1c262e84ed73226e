#include "data/images/nifti_header.h"

#include <nifti2_io.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "data/images/gzip.h"
#include "data/images/stored_rows.h"
#include "data/tables/text.h"

// nifticlib supplies the layouts, the byte swapping and the quaternions. Its file functions are not used:
// they open other files than the one named, hide NaN and print their own errors.
namespace gyrus {
namespace {

Affine from_matrix(const nifti_dmat44& matrix) {
  Affine affine;
  for (int r = 0; r < 3; ++r) std::copy_n(matrix.m[r], 4, affine.rows[r].begin());
  return affine;
}

bool agree(const Affine& first, const Affine& second, const Index3& size) {
  constexpr double kToleranceMm = 0.5;
  for (int r = 0; r < 3; ++r) {
    double worst = 0;
    for (int c = 0; c < 4; ++c)
      worst += std::abs(first.rows[r][c] - second.rows[r][c]) * (c < 3 ? size[c] : 1);
    if (!(worst <= kToleranceMm)) return false;
  }
  return true;
}

// As nibabel chooses: the sform, else the qform, else a centred LAS grid.
void place_grid(NiftiHeader& header, const std::string& name) {
  const NiftiGeometry& geometry = header.geometry;
  const Index3& size = header.grid.size;
  const double unit = geometry.space_units == NIFTI_UNITS_METER    ? 1000
                      : geometry.space_units == NIFTI_UNITS_MICRON ? 0.001
                                                                   : 1;
  const Affine to_mm = Affine::scaling({unit, unit, unit});
  Vector3 step{};
  for (int a = 0; a < 3; ++a) step[a] = geometry.pixdim[a + 1] == 0 ? 1 : std::abs(geometry.pixdim[a + 1]);
  const auto& [b, c, d] = geometry.quaternion;
  const auto& [x, y, z] = geometry.offset;
  const Affine qform = to_mm * from_matrix(nifti_quatern_to_dmat44(b, c, d, x, y, z, step[0], step[1],
                                                                   step[2], geometry.pixdim[0]));

  if (geometry.sform_code > 0) {
    header.grid.to_world = to_mm * geometry.sform;
    if (geometry.qform_code > 0 && !agree(header.grid.to_world, qform, size)) {
      header.warnings.push_back(name + ": its qform and sform disagree; the sform is used");
    }
  } else if (geometry.qform_code > 0) {
    header.grid.to_world = qform;
  } else {
    header.grid.to_world =
        to_mm * Affine::scaling({-step[0], step[1], step[2]}) *
        Affine::scaling({1, 1, 1}, {(1 - size[0]) / 2.0, (1 - size[1]) / 2.0, (1 - size[2]) / 2.0});
    header.warnings.push_back(name + ": has neither qform nor sform; its axes are taken to be LAS");
  }
}

template <class Stored>
void read_shape(const Stored& stored, NiftiHeader& header, const std::string& name) {
  if (stored.dim[0] < 1 || stored.dim[0] > 7) {
    throw InputError("{}: is corrupt: its header claims {} axes", name, stored.dim[0]);
  }
  header.grid.size = {1, 1, 1};
  double voxels = 1;
  for (int a = 0; a < stored.dim[0]; ++a) {
    const auto length = stored.dim[a + 1];
    if (length < 1) throw InputError("{}: is corrupt: its header claims an axis of {} voxels", name, length);
    voxels *= static_cast<double>(length);
    if (voxels >= kMaxVoxels)
      throw InputError("{}: its header claims 2^31 voxels or more, which is too many", name);
    header.shape.push_back(static_cast<int>(length));
    (a < 3 ? header.grid.size[a] : header.frames) *= header.shape.back();
  }
}

template <class Stored>
void read_storage(const Stored& stored, NiftiHeader& header, const std::string& name) {
  header.datatype = stored.datatype;
  int swap_bytes = 0;
  nifti_datatype_sizes(header.datatype, &header.voxel_bytes, &swap_bytes);
  const bool one_number = header.voxel_bytes == 1 || header.voxel_bytes == swap_bytes;
  if (!one_number || header.voxel_bytes == 0 || header.voxel_bytes > 8) {
    throw InputError("{}: has {} voxels. Save it with one integer or float for each voxel", name,
                     header.type_name());
  }

  header.separate_voxels = stored.magic[1] == 'i';
  const auto offset = static_cast<double>(stored.vox_offset);
  if (!(offset >= 0 && offset < 0x1p31)) {
    throw InputError("{}: is corrupt: its header puts the voxels at byte {}", name, offset);
  }
  header.voxel_offset = static_cast<std::int64_t>(offset);
  // The standard reads an offset that lies inside the header as the first byte after it.
  if (!header.separate_voxels)
    header.voxel_offset = std::max<std::int64_t>(header.voxel_offset, sizeof(Stored) + 4);

  if (std::isfinite(stored.scl_slope) && stored.scl_slope != 0) {
    if (!std::isfinite(stored.scl_inter))
      throw InputError("{}: is corrupt: its scl_inter is not finite", name);
    header.slope = stored.scl_slope;
    header.intercept = stored.scl_inter;
  }
  if (header.intercept == 0) return;
  const bool integers = header.datatype != DT_FLOAT32 && header.datatype != DT_FLOAT64;
  header.zero_tolerance =
      static_cast<float>((integers ? 0.5 * std::abs(header.slope) : 0) + 1e-6 * std::abs(header.intercept));
}

template <class Stored>
NiftiHeader convert(std::string_view bytes, int version, const std::string& name) {
  Stored stored;
  if (bytes.size() < sizeof stored) throw InputError("{}: is cut short or corrupt. Copy it again", name);
  bytes.copy(reinterpret_cast<char*>(&stored), sizeof stored);
  NiftiHeader header;
  header.swapped = stored.sizeof_hdr != sizeof stored;
  if (header.swapped) swap_nifti_header(&stored, version);
  if (NIFTI_VERSION(stored) != version) {
    throw InputError("{}: lacks NIfTI's mark, so its orientation is unknown. If it is Analyze, convert it",
                     name);
  }
  read_shape(stored, header, name);
  read_storage(stored, header, name);
  header.description.assign(stored.descrip, strnlen(stored.descrip, sizeof stored.descrip));

  NiftiGeometry& geometry = header.geometry;
  geometry.qform_code = stored.qform_code;
  geometry.sform_code = stored.sform_code;
  geometry.space_units = XYZT_TO_SPACE(stored.xyzt_units);
  geometry.quaternion = {stored.quatern_b, stored.quatern_c, stored.quatern_d};
  geometry.offset = {stored.qoffset_x, stored.qoffset_y, stored.qoffset_z};
  for (int c = 0; c < 4; ++c) {
    geometry.pixdim[c] = stored.pixdim[c];
    geometry.sform.rows[0][c] = stored.srow_x[c];
    geometry.sform.rows[1][c] = stored.srow_y[c];
    geometry.sform.rows[2][c] = stored.srow_z[c];
  }
  place_grid(header, name);
  check_grid(header.grid, name);
  return header;
}

}  // namespace

NiftiHeader NiftiHeader::parse(std::string_view bytes, const std::string& name) {
  const std::string start = is_gzip(bytes) ? gunzip_start(bytes, sizeof(nifti_2_header))
                                           : std::string(bytes.substr(0, sizeof(nifti_2_header)));
  std::uint32_t size = 0;
  if (start.size() < sizeof size) throw InputError("{}: is empty, cut short or corrupt. Copy it again", name);
  std::memcpy(&size, start.data(), sizeof size);
  size = std::min(size, std::byteswap(size));
  if (size == sizeof(nifti_1_header)) return convert<nifti_1_header>(start, 1, name);
  if (size == sizeof(nifti_2_header)) return convert<nifti_2_header>(start, 2, name);
  throw InputError("{}: is not a NIfTI image. For DICOM, name its folder; copy a damaged file again", name);
}

NiftiHeader NiftiHeader::for_grid(const Grid& grid) {
  NiftiHeader header;
  header.grid = grid;
  header.shape.assign(grid.size.begin(), grid.size.end());
  NiftiGeometry& geometry = header.geometry;
  geometry = {NIFTI_XFORM_SCANNER_ANAT, NIFTI_XFORM_SCANNER_ANAT, NIFTI_UNITS_MM};
  geometry.sform = grid.to_world;
  nifti_dmat44 matrix{};
  for (int r = 0; r < 3; ++r) std::ranges::copy(grid.to_world.rows[r], matrix.m[r]);
  auto& [b, c, d] = geometry.quaternion;
  auto& [x, y, z] = geometry.offset;
  auto& [qfac, dx, dy, dz] = geometry.pixdim;
  nifti_dmat44_to_quatern(matrix, &b, &c, &d, &x, &y, &z, &dx, &dy, &dz, &qfac);
  return header;
}

std::string NiftiHeader::type_name() const { return keyword(nifti_datatype_string(datatype)); }

}  // namespace gyrus
