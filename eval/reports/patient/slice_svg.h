#pragma once

#include <string>
#include <string_view>

#include "eval/reports/picture.h"
#include "eval/scoring/lesions.h"

// An axial slice in SVG: a grey picture under outlines that stay sharp at any size. Volumes are in RAS order,
// and are shown with the patient's right on the left and the front on top.
namespace gyrus {

// The picture of a slice, as an address.
std::string slice_address(const Backdrop& image, int z);

// Both give the `d` of a path, in half voxels from the picture's top left corner.
std::string outline_path(const RunMask& mask, int z);
std::string diameters_path(const Lesion& lesion, const Grid& grid);

// The picture under `paths`, with side marks and a scale bar.
std::string slice_figure(const Grid& grid, std::string_view address, std::string_view paths,
                         std::string_view caption);

}  // namespace gyrus
