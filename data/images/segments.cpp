#include "data/images/segments.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

#include "base/memory.h"

namespace gyrus {
namespace {

using Layers = std::vector<Volume<float>>;

class LayeredImage : public Image {
 public:
  LayeredImage(ImageHeader header, Layers layers) : header_(std::move(header)), layers_(std::move(layers)) {}

  const ImageHeader& header() const override { return header_; }
  void read_row(int y, int z, int frame, float* values) const override {
    std::copy_n(&layers_[frame].at(0, y, z), header_.grid.size[0], values);
  }

 private:
  ImageHeader header_;
  Layers layers_;
};

// Clears, in `outer`, the voxels of each segment of `inner` that lies wholly inside one of its own.
void cut_out(std::vector<float>& outer, const std::vector<float>& inner, const std::vector<float>& whole) {
  std::map<float, std::set<float>> around;  // the values under each inner segment
  for (std::size_t i = 0; i < inner.size(); ++i) {
    if (inner[i] > 0) around[inner[i]].insert(whole[i] > 0 ? whole[i] : 0);
  }
  for (const auto& [label, under] : around) {
    const float host = *under.begin();
    // Equal segments stay as they are, and are refused when the layers are merged.
    if (under.size() > 1 || std::ranges::count(whole, host) == std::ranges::count(inner, label)) continue;
    for (std::size_t i = 0; i < inner.size(); ++i) outer[i] = inner[i] == label ? 0 : outer[i];
  }
}

}  // namespace

bool assign_labels(std::vector<Segment>& segments) {
  std::set<int> values;
  for (const Segment& segment : segments) values.insert(segment.stored);
  const bool renumbers = values.size() < segments.size();
  for (int i = 0; i < std::ssize(segments); ++i) segments[i].label = renumbers ? i + 1 : segments[i].stored;
  return renumbers;
}

std::shared_ptr<const Image> label_segments(const Image& layers, const std::vector<Segment>& segments) {
  const ImageHeader& header = layers.header();
  require_memory(2 * sizeof(float) * header.grid.voxel_count() * header.frames, "a segmentation's layers");
  Layers labelled;
  for (int layer = 0; layer < header.frames; ++layer) {
    for (float& value : labelled.emplace_back(layers.read_frame(layer)).voxels) {
      if (value == 0) continue;
      const auto segment = std::ranges::find_if(segments, [&](const Segment& it) {
        return it.layer == layer && static_cast<float>(it.stored) == value;
      });
      if (segment != segments.end()) value = static_cast<float>(segment->label);
    }
  }
  Layers cut = labelled;
  for (int outer = 0; outer < header.frames; ++outer) {
    for (int inner = 0; inner < header.frames; ++inner) {
      if (inner != outer) cut_out(cut[outer].voxels, labelled[inner].voxels, labelled[outer].voxels);
    }
  }
  return std::make_shared<LayeredImage>(header, std::move(cut));
}

}  // namespace gyrus
