#pragma once

#include <string>
#include <vector>

#include "eval/reports/patient/case_views.h"
#include "eval/scoring/lesions.h"

namespace gyrus {

// The number of the slice `z` of `grid` in the file that has the grid `source`, counted from 1.
int slice_number(const Grid& grid, int z, const Grid& source);

// The slices to step through, in HTML that page.js brings to life. `labels` is on the views' grid. The
// diameters of the `measured` lesions are drawn, and it opens at the first one's.
std::string slice_viewer(const CaseViews& views, LabelView labels, const LabelScheme& scheme,
                         const std::vector<Lesion>& measured, const Grid& source);

}  // namespace gyrus
