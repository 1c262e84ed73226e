#include "data/region.h"

#include <algorithm>

namespace gyrus {

Region::Region(std::string name, std::vector<std::uint8_t> classes)
    : name_(std::move(name)), classes_(std::move(classes)) {
  for (const std::uint8_t member : classes_) members_[member] = members_[member | kInside] = true;
}

bool Region::overlaps(const Region& other) const {
  return std::ranges::any_of(classes_, [&](std::uint8_t member) { return other.has(member); });
}

std::int64_t Region::count(LabelView labels) const {
  std::int64_t voxels = 0;
  for (std::size_t first = 0; first < labels.size(); first += kLabelBlock) {
    const LabelView block = labels.subspan(first, std::min(kLabelBlock, labels.size() - first));
    if (is_background(block)) continue;
    for (const std::uint8_t label : block) voxels += static_cast<int>(has(label));
  }
  return voxels;
}

const Region& foreground() {
  static const Region all = [] {
    std::vector<std::uint8_t> classes;
    for (int label = 0; label < 256; ++label) {
      if (is_foreground(label) && !is_inside(label)) classes.push_back(label);
    }
    return Region("foreground", classes);
  }();
  return all;
}

const Region* find_region(std::span<const Region> regions, std::string_view name) {
  const auto found = std::ranges::find(regions, name, &Region::name);
  return found == regions.end() ? nullptr : &*found;
}

std::vector<std::string> names_of(std::span<const Region> regions) {
  std::vector<std::string> names(regions.size());
  std::ranges::transform(regions, names.begin(), &Region::name);
  return names;
}

}  // namespace gyrus
