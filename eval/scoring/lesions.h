#pragma once

#include <array>
#include <vector>

#include "eval/scoring/run_mask.h"

namespace gyrus {

// A straight line in a slice, in mm from the slice's corner.
struct Chord {
  std::array<double, 2> from{}, to{};

  double length() const;
};

// A 26-connected part of a mask, with its diameters as the RANO criteria take them.
struct Lesion {
  double ml = 0;
  int slice = 0;        // the z that has the longest diameter
  Chord longest;        // across one connected piece of that slice, and over any hole in it
  Chord perpendicular;  // the longest one at a right angle to that, across the same piece

  double product_mm2() const { return longest.length() * perpendicular.length(); }
};

// Largest product first. The grid must be in RAS order for the slices to be axial.
std::vector<Lesion> measure_lesions(const RunMask& mask, const Grid& grid);

}  // namespace gyrus
