#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/images/image.h"

// 3D Slicer's outlines. Each "segment" is one value in one layer, and segments that overlap lie in different
// layers.
namespace gyrus {

struct Segment {
  int layer = 0;
  int stored = 1;  // its value in that layer
  int label = 1;   // the value that we give it, which no other segment has
};

// Keeps the stored values as labels if they differ. Otherwise numbers the segments from 1, as Slicer does
// when it exports a label map, and returns true.
bool assign_labels(std::vector<Segment>& segments);

// The layers with those labels. A segment that lies wholly inside another is cut out of it, as a tumour's
// core is from its oedema in a label map.
std::shared_ptr<const Image> label_segments(const Image& layers, const std::vector<Segment>& segments);

}  // namespace gyrus
