#include "data/images/nifti.h"

#include <nifti1.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <limits>

#include "base/error.h"
#include "base/memory.h"
#include "data/images/gzip.h"
#include "data/images/stored_rows.h"
#include "data/tables/text.h"

namespace gyrus {

NiftiImage::NiftiImage(const Path& path) : header_(read_nifti_header(path)) {
  const Path voxel_file = header_.separate_voxels ? find_voxel_file(path) : path;
  require_memory(header_.data_bytes(), path.string());
  take_voxels(read_file(voxel_file, kMaxImageFileBytes), voxel_file.string());
}

NiftiImage::NiftiImage(std::string bytes, const std::string& name)
    : header_(NiftiHeader::parse(bytes, name)) {
  if (header_.separate_voxels) throw InputError("{}: is only a header, without voxels", name);
  take_voxels(std::move(bytes), name);
}

void NiftiImage::take_voxels(std::string bytes, const std::string& name) {
  const std::size_t needed = header_.voxel_offset + header_.data_bytes();
  // An .img has no header, so its first voxels may look like gzip's mark.
  if (header_.separate_voxels ? lower_case(name).ends_with(".gz") : is_gzip(bytes)) {
    voxels_ = gunzip(bytes, needed, name);
    return;
  }
  if (bytes.size() < needed) {
    throw InputError("{}: is cut short: it has {} bytes, and its header claims {}. Copy or download it again",
                     name, bytes.size(), needed);
  }
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  voxels_ = {owner, owner->data()};
}

const char* NiftiImage::row(int y, int z, int frame) const {
  return voxels_.get() + header_.voxel_offset + row_offset(header_, y, z, frame);
}

void NiftiImage::read_row(int y, int z, int frame, float* values) const {
  convert_row(row(y, z, frame), header_, values);
}

bool NiftiImage::row_is_zero(int y, int z, int frame) const { return is_zero_row(row(y, z, frame), header_); }

NiftiHeader read_nifti_header(const Path& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw InputError("{}: cannot be read: {}", path.string(), error.message());
  // Enough for gzip's own header, whose extra field may have 64 KiB.
  std::string start(std::min<std::uintmax_t>(size, 70000), '\0');
  if (!std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start))) {
    throw InputError("{}: cannot be read: {}", path.string(), std::generic_category().message(errno));
  }
  return NiftiHeader::parse(start, path.string());
}

NiftiHeader header_like(const Path& input, const Grid& grid) {
  const bool is_nifti = !nifti_stem(input).empty() && std::filesystem::is_regular_file(input);
  return is_nifti ? read_nifti_header(input) : NiftiHeader::for_grid(grid);
}

Path find_voxel_file(const Path& header) {
  const std::string stem = nifti_stem(header);
  for (const char* ending : {".img", ".img.gz", ".IMG", ".IMG.GZ", ".IMG.gz", ".Img"}) {
    Path candidate = header.parent_path() / (stem + ending);
    if (std::error_code ignored; std::filesystem::exists(candidate, ignored)) return candidate;
  }
  throw InputError("{}: is only a header, and its voxels, {}.img, are not beside it", header.string(), stem);
}

std::string nifti_stem(const Path& path) {
  const std::string file = path.filename().string();
  for (const std::string_view ending : {".nii", ".nii.gz", ".hdr", ".hdr.gz"}) {
    if (lower_case(file).ends_with(ending)) return file.substr(0, file.size() - ending.size());
  }
  return {};
}

template <class T>
void write_nifti(const Path& path, const Volume<T>& volume, const NiftiHeader& like,
                 std::string_view description) {
  if (volume.grid.size != like.grid.size ||
      std::ranges::max(like.grid.size) > std::numeric_limits<short>::max()) {
    throw Error("{}: {} cannot be written as {}", path.string(), volume.grid.describe(),
                like.grid.describe());
  }
  const NiftiGeometry& geometry = like.geometry;
  nifti_1_header stored{};
  stored.sizeof_hdr = sizeof stored;
  std::memcpy(stored.magic, "n+1", 4);
  stored.vox_offset = sizeof stored + 4;
  stored.datatype = std::is_same_v<T, float> ? DT_FLOAT32 : sizeof(T) == 2 ? DT_INT16 : DT_UINT8;
  stored.bitpix = 8 * sizeof(T);
  stored.scl_slope = 1;
  description.copy(stored.descrip, sizeof stored.descrip - 1);
  stored.qform_code = geometry.qform_code;
  stored.sform_code = geometry.sform_code;
  stored.xyzt_units = geometry.space_units;
  stored.quatern_b = geometry.quaternion[0];
  stored.quatern_c = geometry.quaternion[1];
  stored.quatern_d = geometry.quaternion[2];
  stored.qoffset_x = geometry.offset[0];
  stored.qoffset_y = geometry.offset[1];
  stored.qoffset_z = geometry.offset[2];
  for (int c = 0; c < 4; ++c) {
    stored.dim[c] = c == 0 ? 3 : like.grid.size[c - 1];
    stored.dim[c + 4] = 1;
    stored.pixdim[c] = geometry.pixdim[c];
    stored.srow_x[c] = geometry.sform.rows[0][c];
    stored.srow_y[c] = geometry.sform.rows[1][c];
    stored.srow_z[c] = geometry.sform.rows[2][c];
  }

  std::string bytes(reinterpret_cast<const char*>(&stored), sizeof stored);
  bytes.append(4, '\0');  // no extensions
  bytes.append(reinterpret_cast<const char*>(volume.voxels.data()), volume.voxels.size() * sizeof(T));
  if (lower_case(path.string()).ends_with(".gz")) bytes = gzip(bytes);
  write_file(path, bytes);
}

template void write_nifti(const Path&, const Volume<std::uint8_t>&, const NiftiHeader&, std::string_view);
template void write_nifti(const Path&, const Volume<std::int16_t>&, const NiftiHeader&, std::string_view);
template void write_nifti(const Path&, const Volume<float>&, const NiftiHeader&, std::string_view);

}  // namespace gyrus
