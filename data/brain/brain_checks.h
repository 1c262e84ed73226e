#pragma once

#include "data/preparation/case_images.h"

namespace gyrus {

// Refuses images from which a network would draw a mask that means nothing: too small for a brain, with a
// skull that the model does not expect, without contrast, covering little of the brain, or given twice.
void check_brain(const Case& scan_case, const Preprocessing& preprocessing, const CaseImages& brain);

}  // namespace gyrus
