#pragma once

#include "data/preparation/scan.h"

// What a network and its training are set up from.
namespace gyrus {

// For each axis.
Index3 median_size(std::span<const Scan> scans);

// Whether some class lies on the same side of the foreground's middle in nearly all of the chosen scans, as
// the left kidney does. A mirror image would then teach the wrong label.
bool has_sided_class(std::span<const Scan> scans, const CaseIndices& chosen);

}  // namespace gyrus
