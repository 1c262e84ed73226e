#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/files.h"
#include "data/images/nifti_header.h"
#include "data/images/volume.h"

namespace gyrus {

// An image in memory, in its stored type: most of a scan is background that need never be converted.
class NiftiImage {
 public:
  explicit NiftiImage(const Path& path);
  // From the bytes of a .nii or .nii.gz file; `name` is for messages.
  NiftiImage(std::string bytes, const std::string& name);

  const NiftiHeader& header() const { return header_; }
  // The scaled values of one row of x, with any NaN or infinity.
  void read_row(int y, int z, int frame, float* values) const;
  // A quick test that never errs when it says yes.
  bool row_is_zero(int y, int z, int frame) const;
  Volume<float> read_frame(int frame = 0) const;

 private:
  void take_voxels(std::string bytes, const std::string& name);
  const char* row(int y, int z, int frame) const;

  NiftiHeader header_;
  std::shared_ptr<char> voxels_;
};

// The warning for an image with `count` voxels that are not finite.
std::string non_finite_warning(const Path& path, std::int64_t count);

// Reads only the start of the file.
NiftiHeader read_nifti_header(const Path& path);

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
