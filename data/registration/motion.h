#pragma once

#include <array>

#include "data/images/grid.h"

// The geometry of rigid motion.
namespace gyrus::rigid {

// Where an image's anatomy lies in its world, in mm.
struct Extent {
  Vector3 centre{};
  double radius = 0;  // the root mean square distance from the centre
  double volume = 0;
};

// A shift along x, y and z, then a turn about each. A turn is in radians times the anatomy's radius, so that
// all six are in mm and move the anatomy about equally far.
using Step = std::array<double, 6>;

// The step as a map of points, turning about the anatomy's centre.
Affine motion_of(const Step& step, const Extent& anatomy);

// The angle by which a rigid map turns.
double turn_degrees(const Affine& motion);

double distance(const Vector3& a, const Vector3& b);

// About how far apart two rigid maps put the anatomy, in mm.
double distance(const Affine& a, const Affine& b, const Extent& anatomy);

}  // namespace gyrus::rigid
