#pragma once

#include <vector>

#include "models/model.h"

namespace gyrus {

// The values in which a model's masks of this data are written: the data set's own, if they mean the same and
// the model was given none.
LabelScheme output_scheme(const Dataset& data, const ModelSpec& model);

// Those of the scheme's regions that are `marked`. A data set of plain outlines has no values for the inner
// regions. Refuses one that has none for any.
std::vector<Region> output_regions(const Dataset& data, const LabelScheme& scheme,
                                   const std::vector<Region>& marked);

}  // namespace gyrus
