#pragma once

#include <string>
#include <vector>

#include "eval/reports/picture.h"

namespace gyrus {

struct ChannelView {
  std::string title;
  Backdrop image;
};

// One axial slice, in RAS order, by which a reader can check a step of the preparation.
struct CheckView {
  std::string caption;
  Backdrop image;
  std::vector<std::uint8_t> brain;  // on the same grid, if that is what is checked
};

// What a patient's page shows of a case's images, in 8 bits. It is kept while the network runs.
struct CaseViews {
  Grid grid;                          // of the channels, in RAS order
  std::vector<ChannelView> channels;  // at most two
  std::vector<CheckView> alignment, brain;
  // The channels are no stripped brain, and are large enough to hold a face. Then few slices may be shown.
  bool may_show_face = false;
};

// `preprocessing` is that by which the images were read.
CaseViews view_case(const CaseImages& images, const Preprocessing& preprocessing);

}  // namespace gyrus
