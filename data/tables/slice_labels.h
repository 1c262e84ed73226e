#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/files.h"
#include "data/images/mask.h"
#include "data/layouts/dataset.h"

namespace gyrus {

// What is known about one axial slice.
enum class SliceLabel : std::uint8_t {
  kUnknown,
  kClear,   // no tumour, by a note or by a mask
  kTumour,  // has tumour, but no contour
  kDrawn,   // has tumour, and its contour
};

constexpr bool voxels_known(SliceLabel label) {
  return label == SliceLabel::kClear || label == SliceLabel::kDrawn;
}

// Reads a table of `case,first,last[,kind]` into Case::slices, which load_scan applies. `base` (0 or 1) is
// what the table calls the first slice, and must be given. One InputError lists every bad row, such as one
// that matches no case: call it before select_cases.
void read_slice_notes(const Path& table, std::optional<int> base, std::vector<Case>& cases);
void read_slice_notes(const Path& table, std::optional<int> base, std::vector<Case>& cases,
                      Findings& findings);

// The axis of `grid` that runs nearest to foot-to-head.
int axial_axis(const Grid& grid);

// A label for each slice along the grid's axial axis, in its own order. `mask` is on `grid`, or null.
// Ranges that lie outside the image, or call a slice clear where the mask has tumour, are problems.
std::vector<SliceLabel> label_slices(const Case& scan_case, const Grid& grid, const Mask* mask,
                                     Findings& findings);

}  // namespace gyrus
