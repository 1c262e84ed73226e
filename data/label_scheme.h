#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/terms.h"

namespace gyrus {

struct NamedValues {
  std::string name;
  std::vector<int> values;  // ascending
};

// What the values in a mask file mean. 0 is always background.
class LabelScheme {
 public:
  // Such as "necrosis=1,oedema=2,enhancing=4" or "whole=1". The names are necrosis, oedema, enhancing, core,
  // whole, ignore (not tumour) and unlabelled (nobody drew here, so no loss or score counts it).
  // "whole=1+2+4" and "whole=1-255" give one name several values.
  static LabelScheme parse(std::string_view text);
  static LabelScheme from(const std::vector<NamedValues>& labels);
  static LabelScheme brats2018();  // 2017 to 2021
  static LabelScheme brats2023();
  static LabelScheme brats2024();

  // The form that `parse` reads.
  std::string text() const;
  std::vector<NamedValues> named_values() const;
  // The values of all the labels that lie in a region.
  std::vector<int> values_in(Region region) const;

  bool labels(Region region) const;
  std::vector<Region> regions() const;
  // Whether kNecrosis is told apart from the rest of the core.
  bool labels_necrosis() const;

  // The LabelBit flags of a value, or nothing if the scheme lacks it.
  std::optional<std::uint8_t> decode(std::uint8_t value) const;
  // The value of the innermost region that is among the flags and has one: kWhole alone is oedema in BraTS.
  std::uint8_t encode(std::uint8_t flags) const;

  bool operator==(const LabelScheme&) const = default;

 private:
  enum class Meaning : std::uint8_t {
    kNone,
    kNecrosis,
    kOedema,
    kEnhancing,
    kCore,
    kWhole,
    kIgnore,
    kUnlabelled
  };
  // The lowest value with that meaning, or 0.
  std::uint8_t value_of(Meaning meaning) const;

  std::array<Meaning, 256> meanings_{};
};

}  // namespace gyrus
