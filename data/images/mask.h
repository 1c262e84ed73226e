#pragma once

#include <array>
#include <bitset>
#include <cstdint>

#include "base/files.h"
#include "data/images/nifti.h"
#include "data/images/volume.h"
#include "data/layouts/dataset.h"

namespace gyrus {

// A label for each voxel, as in base/voxel_encoding.h.
using Mask = Volume<std::uint8_t>;

// On the file's own grid. Refuses intensities, and values that the scheme lacks. Logs warnings.
Mask read_mask(const Path& path, const LabelScheme& scheme);
// Also refuses a case that has no mask, or several.
Mask read_mask(const Case& scan_case, const LabelScheme& scheme);
Mask read_mask(const Case& scan_case, const LabelScheme& scheme, Findings& findings);

// Which values a mask file holds.
std::bitset<256> read_mask_values(const Path& path);
// The same over many files, until the values `are_enough`. It passes over a file that is no mask, which is
// reported when its case is loaded. More than `most_labels` values are intensities, or one for each lesion.
inline constexpr std::size_t kUsualMostLabels = 16;
std::bitset<256> survey_mask_values(const std::vector<Path>& files,
                                    const std::function<bool(const std::bitset<256>&)>& are_enough,
                                    std::size_t most_labels = kUsualMostLabels);
// Such as "1, 2, 4". Leaves out 0.
std::string list_values(const std::bitset<256>& values);

// Flips, permutes, crops or pads a mask onto `grid` by their affines. Refuses, naming `file`, one whose
// voxels do not coincide with the grid's or that has labels outside it.
Mask align_mask(Mask mask, const Grid& grid, const Path& file);

// The grid that a case's outputs have: its first image's, or its mask's if it has no image. A mask that was
// cropped to its tumour has a smaller one. Reads a header only.
Grid case_grid(const Case& scan_case);

// Writes labels as the scheme's values, with the grid, qform and sform of `like`.
void write_mask(const Path& path, Mask mask, const LabelScheme& scheme, const NiftiHeader& like,
                std::string_view description = {});

}  // namespace gyrus
