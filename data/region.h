#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "base/voxel_encoding.h"

namespace gyrus {

// One label for each voxel, in (z, y, x) order. base/voxel_encoding.h says what a label holds.
using LabelView = std::span<const std::uint8_t>;

// A part of the anatomy that is marked and scored, such as "liver": a named set of classes. Regions may
// overlap, as a tumour does with the organ that holds it.
class Region {
 public:
  Region(std::string name, std::vector<std::uint8_t> classes);

  const std::string& name() const { return name_; }
  const std::vector<std::uint8_t>& classes() const { return classes_; }
  bool has(std::uint8_t label) const { return members_[label]; }
  bool overlaps(const Region& other) const;
  std::int64_t count(LabelView labels) const;

  bool operator==(const Region&) const = default;

 private:
  std::string name_;
  std::vector<std::uint8_t> classes_;
  std::array<bool, 256> members_{};  // by label
};

// All that is neither background nor unknown.
const Region& foreground();

// Null if there is none of that name.
const Region* find_region(std::span<const Region> regions, std::string_view name);
std::vector<std::string> names_of(std::span<const Region> regions);

// Most of a volume is background. Loops over labels pass over blocks of this many at once where all are.
inline constexpr std::size_t kLabelBlock = 128;
inline bool is_background(LabelView block) {
  std::uint64_t seen = 0, word = 0;
  std::size_t i = 0;
  for (; i + sizeof word <= block.size(); i += sizeof word) {
    std::memcpy(&word, &block[i], sizeof word);
    seen |= word;
  }
  for (; i < block.size(); ++i) seen |= block[i];
  return (seen & 0x0101010101010101ULL * class_of(255)) == 0;
}

}  // namespace gyrus
