#pragma once

#include <optional>
#include <vector>

#include "data/findings.h"
#include "data/images/nifti.h"
#include "data/layouts/dataset.h"
#include "data/preparation/image_survey.h"
#include "data/task.h"

namespace gyrus {

// A case's modalities, aligned with each other, in RAS order, and cropped to the brain.
struct BrainImages {
  NiftiHeader source;  // of the first modality in kModalities' order
  Box source_box;
  std::vector<Volume<float>> channels;  // finite; 0 outside the brain, and where a modality does not cover it
  std::array<ImageHash, kModalities.size()> hashes{};  // by Modality
  bool has_skull = false;
};

// Nothing if it finds a problem with any of them.
std::optional<BrainImages> read_brain_images(const Case& scan_case, const Preprocessing& preprocessing,
                                             Findings& findings);

}  // namespace gyrus
