#pragma once

#include <cstdint>
#include <span>

#include "data/sampling/resident.h"

namespace gyrus {

// Clears each connected piece of the foreground (z, y, x) that the slice labels do not call for: from the
// largest down, a piece stays only if it lies partly on axial slices that no larger one explains.
void keep_main_pieces(std::span<std::uint8_t> labels, const Index3& size);

// Whether that rule would spare nearly all of the examples' real contours. It would for most gliomas, and not
// for metastases or paired organs.
bool contours_are_main_pieces(std::span<const Example> examples);

}  // namespace gyrus
