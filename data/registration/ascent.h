#pragma once

#include "data/registration/mutual_information.h"

namespace gyrus::rigid {

// Climbs from `start` to the nearest peak of the information, by the quasi-Newton method BFGS. No step is
// much longer than the images' `resolution` (mm), and it stops at one shorter than `tolerance` (mm).
Affine ascend(MutualInformation& information, const Affine& start, const Extent& anatomy, double resolution,
              double tolerance);

}  // namespace gyrus::rigid
