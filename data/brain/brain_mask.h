#pragma once

#include "data/brain/brightness.h"
#include "data/task.h"

// Finds the brain in a stripped scan, whose edge interpolation may have smeared into the background.
namespace gyrus {

struct Foreground {
  Volume<std::uint8_t> inside;  // 1 or 0
  Box box;
  std::int64_t voxels = 0;
  Vector3 centre{};  // about the mean of their indices
};

// The voxels that have one of at least that brightness on both sides along all three axes. This fills the
// ventricles and the other dark parts within.
Foreground enclosed(const Brightness& brightness, int least);

// `brightness` is the greatest of the modalities' at each voxel.
Foreground find_brain(const Brightness& brightness, Normalisation normalisation);

// The box grown so that on each axis its ends lie a multiple of `period` voxels from the brain's centre. A
// network that pools answers a little differently when its image moves by one voxel. Tying the box to the
// centre keeps the pooling grid in place when the brain's edge changes.
Box box_in_step(const Foreground& brain, const Index3& period);

// Whether it is larger than any brain, or has a scalp: a bright layer outside a dark one.
bool has_skull(const Brightness& brightness, const Foreground& found);

}  // namespace gyrus
