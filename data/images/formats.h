#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "data/images/nifti_header.h"

// What is the same for NIfTI, NRRD and MetaImage files, beside read_image.
namespace gyrus {

// The file's name without its format's ending, in any letter case. Empty if it is no image's name.
std::string image_stem(const Path& path);

// Whether it ends in .seg.nrrd, as 3D Slicer's outlines do.
bool is_slicer_segmentation(const Path& path);

// The header in NIfTI's terms, with the shape and type as stored.
NiftiHeader read_stored_header(const Path& path);

// The file itself, and the one with its voxels if that is another.
std::vector<Path> files_of_image(const Path& path);

}  // namespace gyrus
