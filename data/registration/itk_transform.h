#pragma once

#include <string>

#include "data/images/grid.h"

namespace gyrus {

// The text of a .tfm file, which ITK, ANTs and 3D Slicer read. Like `to_moving` it maps the fixed image's
// points to the moving image's, but in ITK's world (LPS) and not in NIfTI's (RAS).
std::string itk_transform_text(const Affine& to_moving);

}  // namespace gyrus
