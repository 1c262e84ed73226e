#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/label_scheme.h"

// The one colour and name that each region has in all pictures, charts and colour tables.
namespace gyrus {

using Colour = std::array<std::uint8_t, 3>;

// Such as "#3ca5f5".
std::string css_colour(const Colour& colour);

// A brain tumour's regions have their own colours. Anything else has that of its place in its list.
Colour colour_of(std::string_view name, std::size_t place);

// What readers are told: "whole tumour" for the region "whole".
std::string title_of(const std::string& region, const LabelScheme& scheme);

// Something that pictures outline. Its region has the name for the legend.
struct Ink {
  Region region;
  Colour colour;
};

// Outer ones first. A tumour's regions are nested, so it is drawn as the parts that lie between them: the
// whole tumour without its core is oedema.
std::vector<Ink> inks_for(const LabelScheme& scheme);

// The names and colours of a mask's values, as each viewer reads them.
std::string slicer_colour_table(const LabelScheme& scheme);
std::string itk_snap_colour_table(const LabelScheme& scheme);

}  // namespace gyrus
