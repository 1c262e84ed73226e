#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/files.h"
#include "data/images/nifti_header.h"
#include "data/images/volume.h"

namespace gyrus {

class NiftiImage : public Image {
 public:
  explicit NiftiImage(const Path& path);
  // From the bytes of a .nii or .nii.gz file; `name` is for messages.
  NiftiImage(std::string bytes, const std::string& name);

  const NiftiHeader& header() const override { return header_; }
  void read_row(int y, int z, int frame, float* values) const override;
  bool row_is_zero(int y, int z, int frame) const override;

 private:
  void take_voxels(std::string bytes, const std::string& name);
  const char* row(int y, int z, int frame) const;

  NiftiHeader header_;
  std::shared_ptr<char> voxels_;
};

// Reads only the start of the file.
NiftiHeader read_nifti_header(const Path& path);

// For outputs on the `grid` of an input: the file's own header if it is NIfTI, so that they repeat its qform
// and sform.
NiftiHeader header_like(const Path& input, const Grid& grid);

// The .img that lies beside a .hdr.
Path find_voxel_file(const Path& header);

// The file's name without .nii, .nii.gz, .hdr or .hdr.gz in any letter case. Empty if it has none of them.
std::string nifti_stem(const Path& path);

// Writes atomically with the grid, qform and sform of `like`, compressed if the name ends in .gz.
// `description` (79 bytes are kept) comes back as NiftiHeader::description. For std::uint8_t, std::int16_t
// and float.
template <class T>
void write_nifti(const Path& path, const Volume<T>& volume, const NiftiHeader& like,
                 std::string_view description = {});

}  // namespace gyrus
