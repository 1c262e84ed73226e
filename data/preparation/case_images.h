#pragma once

#include <optional>
#include <vector>

#include "data/findings.h"
#include "data/images/image.h"
#include "data/layouts/dataset.h"
#include "data/preparation/image_survey.h"
#include "data/preparation/raw_steps.h"
#include "data/task.h"

namespace gyrus {

// A case's channels, aligned with each other, in RAS order, and cropped to the box that holds any values or,
// for brains, to the brain.
struct CaseImages {
  Grid source;  // of the first channel in ChannelOrder
  Box source_box;
  std::vector<Volume<float>> channels;  // finite; a brain's are 0 outside it, and where they do not cover it
  ByChannel<ImageHash> hashes;          // of the images as they came. A channel that the case lacks has none
  bool has_skull = false;
  RawSteps raw;
};

// Registers the images, and strips their skull, if the case needs it. Nothing if it finds a problem with any
// of them.
std::optional<CaseImages> read_case_images(const Case& scan_case, const Preprocessing& preprocessing,
                                           Findings& findings);

}  // namespace gyrus
