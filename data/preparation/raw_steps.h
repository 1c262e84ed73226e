#pragma once

#include <functional>
#include <memory>

#include "data/images/mask.h"
#include "data/registration/registration.h"

// What a scan needs as it comes from the scanner: its images are registered, and its skull is removed.
namespace gyrus {

// A case's whole images, which share one grid. Their values are finite.
using AlignedImages = ByChannel<std::shared_ptr<const Volume<float>>>;

struct RawOptions {
  bool always_registers = false;  // also stripped images that share a grid
  Path brain_masks;               // the user's: one file, or a folder with one for each case
  // 1 in the brain, on the images' grid. It refuses, as `name`, what is not a head. Without it, a head is
  // refused.
  std::function<Mask(const AlignedImages&, const std::string& name)> find_brain;
  std::string finder_identity;  // differs whenever its results might
};

// How one image was brought onto the first one's grid.
struct Alignment {
  Grid own;  // as in its file
  Registration registration;
};

// What was done to a case. All is empty for one that came prepared.
struct RawSteps {
  ByChannel<Alignment> alignments;    // of each image but the first, if they were registered
  AlignedImages images;               // with the skull, if they came with one
  std::shared_ptr<const Mask> brain;  // on the same grid, if a skull was removed
  bool brain_is_given = false;        // by the user
};

// Reads each image of a case, registers those that need it to the first, and resamples them onto its grid.
// Unless `registers`, their voxels must coincide already.
RawSteps align_images(const Case& scan_case, const ByChannel<std::shared_ptr<const Image>>& images,
                      bool registers);

// The file of RawOptions::brain_masks for a case, if the user gave any.
std::optional<Path> given_brain_mask(const Case& scan_case);

// Sets steps.brain from that file, or else by RawOptions::find_brain.
void find_brain_in_head(const Case& scan_case, RawSteps& steps);

// A line for the user about each step, such as "t1 was registered to flair: it lay 1.2 mm and 0.8 degrees
// off".
std::vector<std::string> describe_steps(const RawSteps& steps);

// The image with zeros outside steps.brain, if that is set.
std::shared_ptr<const Image> prepared_image(const RawSteps& steps, const std::string& channel);

// Brings a mask onto the first image's `grid`. It moves with the image whose voxels it shares. Refuses,
// naming `file`, one that shares none's.
Mask move_mask(Mask mask, const Grid& grid, const ByChannel<Alignment>& alignments, const Path& file);

// The same for a case's own mask, where its images have not been registered yet.
Mask register_mask(Mask mask, const Case& scan_case);

}  // namespace gyrus
