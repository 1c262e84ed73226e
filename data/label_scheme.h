#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/region.h"

namespace gyrus {

struct NamedValues {
  std::string name;
  std::vector<int> values;  // ascending, from 1 to 255

  bool operator==(const NamedValues&) const = default;
};

// What the values in a mask file mean: the class of each, and the regions that those classes make up.
// 0 is always background. Two names are special: "ignore" is background too, and "unlabelled" is where
// nobody drew, so no loss or score counts it.
struct LabelScheme {
  static constexpr int kMostClasses = 125;  // that fit a label's byte

  std::vector<NamedValues> labels;  // as the data set names them
  std::vector<Region> regions;
  bool is_tumour = false;  // the classes are those of data/brain/tumour.h
  std::array<std::optional<std::uint8_t>, 256> class_of_value{std::uint8_t{0}};
  std::array<std::uint8_t, 256> value_of_class{};

  // Nothing for a value that the scheme lacks.
  std::optional<std::uint8_t> decode(std::uint8_t value) const { return class_of_value[value]; }
  std::uint8_t encode(std::uint8_t label) const { return value_of_class[class_of(label)]; }

  bool has_region(std::string_view name) const { return find_region(regions, name) != nullptr; }
  std::vector<int> values_in(const Region& region) const;
  // The form that parse_labels reads.
  std::string text() const;

  bool operator==(const LabelScheme&) const = default;
};

// A region for each label, under the label's own name. Labels that share a value overlap.
LabelScheme named_scheme(const std::vector<NamedValues>& labels);

// The same values as one region, "foreground".
LabelScheme merged_scheme(const LabelScheme& scheme);

// Text such as "necrosis=1,oedema=2,enhancing=4", "liver=1+2,lesion=2" or "whole=1-255", or the name of a
// BraTS challenge. The words of data/brain/tumour.h give a tumour's scheme, and any others a named one.
LabelScheme parse_labels(std::string_view text);

// Changes labels of one scheme into those of another that lie in the regions of the same names.
void translate_labels(std::span<std::uint8_t> labels, const LabelScheme& from, const LabelScheme& to);

}  // namespace gyrus
