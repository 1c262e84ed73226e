#pragma once

#include <span>

#include "data/sampling/resident.h"
#include "training/weak/model_marks.h"

namespace gyrus {

// What may be assumed of a task's foreground.
struct OutlineRules {
  bool stands_out = false;      // by its intensities, as a brain tumour does and most organs do not
  bool is_main_pieces = false;  // see main_pieces.h
};

OutlineRules outline_rules(const Task& task, std::span<const Example> examples);

// Outlines the tumour on the slices that are known to hold some but have no contour, from a model's marks on
// the whole scan. These labels are better than the model's own masks, since:
//
//   - Clear slices stay clear, and the slice labels set each case's threshold.
//   - If the tumour stands out, the case shows what its own looks like: the intensities in the outline are
//     set against those of its clear slices, which finds the parts that the model has missed.
//   - If it consists of its main pieces, marks away from those become background.
//
// Doubtful voxels stay unknown, and so does a tumour slice on which nothing was found.
void add_model_labels(Example& example, const ModelMarks& marks, OutlineRules rules);

// The labelled example with nothing known but the background that the model takes for foreground.
Example false_marks(Example labelled, const ModelMarks& marks);

}  // namespace gyrus
