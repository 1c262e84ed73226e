#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "data/label_scheme.h"

// Brain tumours as the BraTS challenges describe them.
namespace gyrus {

enum class Grade : std::uint8_t { kUnknown, kHigh, kLow };

std::string_view name(Grade grade);                      // unknown, HGG, LGG
std::optional<Grade> find_grade(std::string_view text);  // also from "high" and "low"

// A tumour voxel's class has a bit for each part that it lies in, whatever values a mask file uses.
enum TumourBit : std::uint8_t { kWhole = 1, kCore = 2, kEnhancing = 4, kNecrosis = 8 };

// Each of the first three regions lies within the one before.
const Region& whole_tumour();
const Region& tumour_core();
const Region& enhancing_tumour();
const Region& necrosis();
const std::vector<Region>& tumour_regions();  // those three

// Whether a name is one of necrosis, oedema, enhancing, core and whole.
bool is_tumour_label(std::string_view name);

// The scheme of labels with those names, "ignore" and "unlabelled". A value may have only one.
LabelScheme tumour_scheme(const std::vector<NamedValues>& labels);

// How the lesion-wise scores tell one lesion from another.
struct LesionRules {
  int dilations = 3;           // parts of the truth that meet after so many are one lesion
  double negligible_mm3 = 50;  // lesions of this size or less are not scored
};

// The preset of one BraTS challenge.
struct Edition {
  std::string_view name;
  std::string_view labels;  // as parse_labels reads them
  LesionRules lesions;

  LabelScheme scheme() const { return parse_labels(labels); }
};

// By a name such as "glioma-2023". Refuses an unknown one, and lists the others.
const Edition& find_edition(std::string_view name);

inline LabelScheme brats2018_scheme() { return find_edition("glioma-2018").scheme(); }  // 2017 to 2021
inline LabelScheme brats2023_scheme() { return find_edition("glioma-2023").scheme(); }
inline LabelScheme brats2024_scheme() { return find_edition("glioma-2024").scheme(); }

}  // namespace gyrus
