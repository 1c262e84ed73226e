#pragma once

#include <string>

#include "data/images/volume.h"

// Rigid registration of two images of one patient, of any contrasts.
namespace gyrus {

struct Registration {
  // From a point of the fixed image's world to the same anatomy in the moving image's, in mm (RAS).
  Affine to_moving;
  double shift_mm = 0;    // of the middle of the anatomy
  double turn_deg = 0;    // about that
  double similarity = 0;  // normalised mutual information, (H(a) + H(b)) / H(a, b), which is 1 to 2
};

// Starts from where the headers put the images, and finds motion of up to 15 degrees and 20 mm. The voxels
// must be finite. Refuses, as `name`, a result that fails its own check.
Registration register_rigidly(const Volume<float>& fixed, const Volume<float>& moving,
                              const std::string& name);

}  // namespace gyrus
