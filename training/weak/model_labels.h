#pragma once

#include <span>

#include "data/sampling/resident.h"

namespace gyrus {

// Outlines the tumour on the slices that are known to hold some but have no contour, from a model's
// foreground logits (z, y, x). Three things make these labels better than the model's own masks:
//
//   - Clear slices stay clear.
//   - The threshold falls until the model marks something on most of the tumour slices.
//   - The case shows what its own tumour looks like: the intensities under those marks are set against
//     those of its clear slices, which finds the parts of the tumour that the model has missed.
//
// Doubtful voxels stay unknown, and so does a tumour slice on which nothing was found. The outline is
// kAnyForeground, unless `classes` has one for each voxel, as a softmax needs.
void add_model_labels(Example& example, std::span<const float> logits, LabelView classes = {});

}  // namespace gyrus
