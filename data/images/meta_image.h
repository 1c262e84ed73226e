#pragma once

#include "data/images/text_header.h"

namespace gyrus {

// Of a .mha or .mhd file, the format of ITK's MetaIO.
TextHeader read_meta_image_header(const Path& path);

}  // namespace gyrus
