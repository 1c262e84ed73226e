#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "data/preparation/scan.h"
#include "eval/scoring/run_mask.h"

// Slices with labels drawn over them. Volumes must have their axes in RAS order. Pictures follow the
// radiologists' convention, with the patient's right on the viewer's left, and mark the sides.
namespace gyrus {

// The grey image under the labels.
struct Backdrop {
  Grid grid;
  std::vector<std::uint8_t> grey;  // (z, y, x); empty for plain black
};

// Both stretch the contrast over the voxels that are finite and not zero.
Backdrop make_backdrop(const Volume<float>& image);
Backdrop make_backdrop(const Scan& scan);

struct Overlay {
  std::string title;  // such as "truth"
  LabelView labels;   // on the backdrop's grid; empty for the bare image
};

// Words on a picture, in its pixels. `y` is that of their baseline.
struct PictureText {
  int x, y, size;
  std::string text;
};

struct Png {
  std::string bytes;
  int width = 0, height = 0;
  std::vector<PictureText> texts;  // that are not in the pixels, for a report to set as real text
};

enum class Lettering : std::uint8_t { kForReport, kInPixels };

// For each axis the slice with the most foreground, or the middle one.
Index3 fullest_slices(const Index3& size, const std::vector<Overlay>& overlays);

// A row of axial, coronal and sagittal slices for each overlay. All rows show the slices that hold the most
// foreground in the overlays together.
Png draw_three_planes(const Backdrop& backdrop, const LabelScheme& scheme,
                      const std::vector<Overlay>& overlays, Lettering lettering = Lettering::kForReport);

// Which of `count` cases, best first, a report shows, with their titles.
std::map<std::size_t, const char*> ranks_to_picture(std::size_t count);

// The axial slice `z`, once for each overlay, side by side.
Png draw_axial_slice(const Backdrop& backdrop, const LabelScheme& scheme, int z,
                     const std::vector<Overlay>& overlays, Lettering lettering = Lettering::kForReport);

}  // namespace gyrus
