#pragma once

#include "data/sampling/resident.h"
#include "training/weak/model_marks.h"

namespace gyrus {

// Outlines the tumour on the slices that are known to hold some but have no contour, from a model's
// marks on the whole scan. These labels are better than the model's own masks, since:
//
//   - Clear slices stay clear.
//   - The slice labels set each case's threshold.
//   - The case shows what its own tumour looks like: the intensities in the outline are set against those of
//     its clear slices, which finds the parts of the tumour that the model has missed.
//   - With `keeps_main_pieces` (see main_pieces.h), marks away from the tumour become background.
//
// Doubtful voxels stay unknown, and so does a tumour slice on which nothing was found.
void add_model_labels(Example& example, const ModelMarks& marks, bool keeps_main_pieces);

// The labelled example with nothing known but the background that the model takes for foreground.
Example false_marks(Example labelled, const ModelMarks& marks);

}  // namespace gyrus
