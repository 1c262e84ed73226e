#pragma once

#include <string>

#include "base/random.h"
#include "data/images/nifti.h"
#include "data/phantoms/phantom_anatomy.h"
#include "data/preparation/load_scans.h"
#include "data/preparation/scan.h"
#include "tests/support/files.h"

namespace gyrus::testing {

// One of the many ways to store the same image.
struct Storage {
  int version = 1;
  int datatype = 16;  // NIfTI's code for float32
  bool swapped = false;
  double slope = 0;
  double intercept = 0;
  bool qform = true;
  bool sform = true;
  int units = 2;  // NIfTI's code for mm
  int extension_bytes = 0;
  std::string ending = ".nii";

  // For whole numbers from 0 to 2000.
  static Storage random(Random& random);
};

// A writer that shares no code with write_nifti. Returns the path with its ending.
Path store(const Path& stem, const std::vector<Volume<float>>& frames, const Storage& storage = {});

// The same voxels with the axes in random order and directions, by plain indexing.
Volume<float> shuffle_axes(const Volume<float>& volume, Random& random);

// A small brain with a tumour: FLAIR, T1, T1ce, T2, then its mask in BraTS 2018's values.
std::vector<Volume<float>> small_brain(const Index3& size = {20, 22, 18}, const Vector3& spacing = {8, 8, 8});

// Writes those five into a folder under plain names.
Case store_case(const Path& folder, const std::vector<Volume<float>>& volumes);

inline Preprocessing all_modalities(Normalisation normalisation) {
  return {channels_named({kModalities.begin(), kModalities.end()}, normalisation)};
}
inline const Preprocessing kAllModalities = all_modalities(Normalisation::kInterior);

// The voxels of the whole, core and enhancing tumour.
inline std::array<std::int64_t, 3> count_regions(const Mask& mask) {
  return {whole_tumour().count(mask.voxels), tumour_core().count(mask.voxels),
          enhancing_tumour().count(mask.voxels)};
}

// What `action` logs.
std::string logged(const std::function<void()>& action);

}  // namespace gyrus::testing
