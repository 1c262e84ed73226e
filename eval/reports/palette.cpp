#include "eval/reports/palette.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "data/brain/tumour.h"

namespace gyrus {
namespace {

// Each shows on black and on white.
constexpr Colour kBlue{50, 155, 240}, kOrange{240, 140, 30}, kGreen{30, 180, 120}, kPurple{185, 110, 235},
    kRed{235, 65, 50}, kYellow{235, 205, 40};
constexpr std::array<Colour, 10> kByPlace{{kBlue,
                                           kOrange,
                                           kGreen,
                                           kPurple,
                                           kRed,
                                           kYellow,
                                           {40, 200, 210},
                                           {240, 130, 180},
                                           {160, 120, 70},
                                           {140, 150, 165}}};

std::vector<Ink> tumour_inks(const LabelScheme& scheme) {
  const bool has_core = scheme.has_region("core"), has_enhancing = scheme.has_region("enhancing");
  std::vector<Ink> inks;
  const auto add = [&](const char* name, const Colour& colour, const Region& outer, const Region* inner) {
    std::vector<std::uint8_t> classes = outer.classes();
    if (inner != nullptr)
      std::erase_if(classes, [&](int it) { return inner->has(it) || it == kAnyForeground; });
    inks.push_back({{name, classes}, colour});
  };
  if (scheme.has_region("whole")) {
    if (has_core) {
      add("oedema", kBlue, whole_tumour(), &tumour_core());
    } else {
      add("whole tumour", kGreen, whole_tumour(), nullptr);
    }
  }
  if (has_core && has_enhancing)
    add("necrosis and non-enhancing core", kYellow, tumour_core(), &enhancing_tumour());
  if (has_core && !has_enhancing) add("tumour core", kPurple, tumour_core(), nullptr);
  if (has_enhancing) add("enhancing tumour", kRed, enhancing_tumour(), nullptr);
  return inks;
}

struct TableRow {
  int value;
  std::string name;
  Colour colour;
};

// Each value has the innermost ink that holds it. Letters that would break a line of a table become `filler`.
std::vector<TableRow> table_rows(const LabelScheme& scheme, char filler) {
  const std::vector<Ink> inks = inks_for(scheme);
  std::vector<TableRow> rows;
  for (int value = 1; value < 256; ++value) {
    const std::optional<std::uint8_t> label = scheme.decode(value);
    if (!label) continue;
    for (const Ink& ink : inks | std::views::reverse) {
      if (!ink.region.has(*label)) continue;
      std::string name = ink.region.name();
      std::ranges::replace_if(name, [](unsigned char it) { return it <= ' ' || it == '"'; }, filler);
      rows.push_back({value, name, ink.colour});
      break;
    }
  }
  return rows;
}

}  // namespace

std::string css_colour(const Colour& colour) {
  return fmt::format("#{:02x}{:02x}{:02x}", colour[0], colour[1], colour[2]);
}

Colour colour_of(std::string_view name, std::size_t place) {
  if (name == "whole" || name == "whole tumour") return kGreen;
  if (name == "core" || name == "tumour core") return kPurple;
  if (name == "enhancing" || name == "enhancing tumour") return kRed;
  return kByPlace[place % kByPlace.size()];
}

std::string title_of(const std::string& region, const LabelScheme& scheme) {
  if (!scheme.is_tumour) return region;
  return region == "core" ? "tumour core" : region + " tumour";
}

std::vector<Ink> inks_for(const LabelScheme& scheme) {
  if (scheme.is_tumour) return tumour_inks(scheme);
  std::vector<Ink> inks;
  inks.reserve(scheme.regions.size());
  for (const Region& region : scheme.regions) inks.push_back({region, colour_of(region.name(), inks.size())});
  std::ranges::stable_sort(inks, std::greater(), [](const Ink& ink) { return ink.region.classes().size(); });
  return inks;
}

std::string slicer_colour_table(const LabelScheme& scheme) {
  std::string text = "# Color table file\n# value name red green blue alpha\n0 background 0 0 0 0\n";
  for (const auto& [value, name, colour] : table_rows(scheme, '_'))
    text += fmt::format("{} {} {} {} {} 255\n", value, name, colour[0], colour[1], colour[2]);
  return text;
}

std::string itk_snap_colour_table(const LabelScheme& scheme) {
  std::string text =
      "# ITK-SnAP Label Description File\n# value red green blue alpha visible mesh \"name\"\n"
      "0 0 0 0 0 0 0 \"Clear Label\"\n";
  for (const auto& [value, name, colour] : table_rows(scheme, ' '))
    text += fmt::format("{} {} {} {} 1 1 1 \"{}\"\n", value, colour[0], colour[1], colour[2], name);
  return text;
}

}  // namespace gyrus
