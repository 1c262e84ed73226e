#pragma once

#include "data/images/volume.h"

// Moves volumes onto any other grid. `to_volume` takes a point of that grid's world to the volume's world.
namespace gyrus {

// Interpolates linearly, and averages where the grid's voxels are larger. Zero outside the volume.
Volume<float> warp_image(const Volume<float>& volume, const Affine& to_volume, const Grid& grid);

// Each voxel takes the nearest label. Zero outside the volume.
Volume<std::uint8_t> warp_labels(const Volume<std::uint8_t>& volume, const Affine& to_volume,
                                 const Grid& grid);

}  // namespace gyrus
