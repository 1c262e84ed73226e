#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/voxel_encoding.h"
#include "data/images/nifti_header.h"
#include "data/images/volume.h"
#include "data/layouts/dataset.h"
#include "data/preparation/image_survey.h"
#include "data/shared_array.h"
#include "data/tables/slice_labels.h"
#include "data/task.h"

namespace gyrus {

using Labelling =
    SharedArray<std::uint8_t>;  // labels as in base/voxel_encoding.h, (z, y, x) on a scan's grid

// A case as the networks see it: axes in RAS order, at the model's voxel size, cropped and normalised.
struct Scan {
  std::array<int, 3> size{};       // x, y, z
  std::array<float, 3> spacing{};  // mm
  int channels = 0;
  SharedArray<std::int16_t> voxels;  // (z, y, x, channel), in units of kVoxelUnit; 0 unless kInside
  Labelling labels;                  // kInside is set with or without a mask

  // For each z, from the mask and Case::slices. Voxels have kUnlabelled unless their slice is drawn or clear.
  std::vector<SliceLabel> slices;
  std::uint32_t checksum = 0;  // the CRC-32 of voxels, labels and slices
  // Axes of thick slices, which were not upsampled. A 2D network uses only the plane that lies across such an
  // axis.
  std::array<bool, 3> thick{};

  Affine to_world;
  Grid source;                  // of the first channel in ChannelOrder: outputs take this grid
  Path source_file;             // that channel's, whose header they repeat
  Box source_box;               // what the scan covers of `source`, which it may pass by a few voxels
  ByChannel<ImageHash> hashes;  // of the images that were read
  bool has_skull = false;

  Path scratch_folder;  // set if the scan is mapped

  Grid grid() const { return {size, to_world}; }
  std::size_t bytes() const { return voxels.size_bytes() + labels.size_bytes(); }
  Content content() const;
  // For outputs: the source file's own header if it is NIfTI, else one with its grid.
  NiftiHeader output_header() const;
  // Stores other labels or voxels where this scan stores its own: in memory or, with a cache, in a mapped
  // file.
  template <class T>
  SharedArray<T> keep(std::vector<T> values) const;
  // A checksum of the voxels, the labels and the grade. Saving a case again in another file format does not
  // change it.
  std::uint32_t fingerprint(Grade grade) const;
};

// With a scheme, the case's mask and slice notes are read if it has them; without, all labels are unknown.
// Logs warnings. Uses every thread, unless called from a parallel region.
Scan load_scan(const Case& scan_case, const Preprocessing& preprocessing,
               const std::optional<LabelScheme>& scheme = std::nullopt);
struct CaseImages;
// Sees a case's images at their own resolution, before they become a scan.
using ImagesVisitor = std::function<void(const CaseImages&, const Preprocessing&)>;

// The same, but it logs nothing, and returns an empty scan if it finds a problem.
Scan load_scan(const Case& scan_case, const Preprocessing& preprocessing,
               const std::optional<LabelScheme>& scheme, Findings& findings, const ImagesVisitor& visit = {});

// For each axis, from headers alone. Cases that cannot be read are left for load_scans to report.
Spacing median_spacing(const std::vector<Case>& cases);

// Interpolates one of the channels of `values` (z, y, x, channel) from the scan's grid back to the source's
// voxels, in the source's own axis order and over Scan::source_box only.
Volume<float> to_source_box(const Scan& scan, std::span<const float> values, int channel);

}  // namespace gyrus
