#pragma once

#include <gyrus/array_view.h>

#include "data/images/image.h"

namespace gyrus {

// An array indexed (x, y, z), which is not copied. Refuses, as `name`, one that a file could not hold.
std::shared_ptr<const Image> view_as_image(const ArrayView& array, const Affine& to_world,
                                           const std::string& name);

// Such as "(240, 240, 155)".
std::string shape_text(const ArrayView& array);

// Whether it has at least one value, and few enough that an int counts them.
bool has_usable_size(const ArrayView& array);

}  // namespace gyrus
