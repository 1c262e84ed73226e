#pragma once

#include "data/images/text_header.h"

namespace gyrus {

// Of a .nrrd or .nhdr file. The format is at https://teem.sourceforge.net/nrrd/format.html.
TextHeader read_nrrd_header(const Path& path);

}  // namespace gyrus
