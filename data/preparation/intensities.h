#pragma once

#include "data/images/volume.h"
#include "data/layouts/dataset.h"

// Normalises images that are not a brain's MRI.
namespace gyrus {

// For Normalisation::kPerImage. It clips nothing, and changes with the image's scale and offset so that the
// z-scores do not.
IntensityWindow own_window(const Volume<float>& image);

// Turns the voxels into z-scores.
void apply_window(Volume<float>& image, const IntensityWindow& window);

// Chooses a channel's normalisation from some of the training cases, as nnU-Net does. CT is known by its name
// or by its air, and is clipped and scaled to the values under the masks. Files that cannot be read are left
// for load_scans to report.
Channel plan_channel(const std::string& name, const std::vector<Case>& cases, const LabelScheme& scheme);

}  // namespace gyrus
