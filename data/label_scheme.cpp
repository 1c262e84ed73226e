#include "data/label_scheme.h"

#include <algorithm>

#include "base/error.h"
#include "data/tables/text.h"
#include "data/task.h"

namespace gyrus {
namespace {

struct Label {
  std::string_view name;
  std::uint8_t flags;
};

// In the order of LabelScheme::Meaning.
constexpr std::array<Label, 8> kLabels{{{"", 0},
                                        {"necrosis", kWhole | kCore | kNecrosis},
                                        {"oedema", kWhole},
                                        {"enhancing", kWhole | kCore | kEnhancing},
                                        {"core", kWhole | kCore},
                                        {"whole", kWhole},
                                        {"ignore", 0},
                                        {"unlabelled", kUnknown}}};

// Such as "1+2+4", or "1-255".
std::string values_text(const std::vector<int>& values) {
  if (values.size() > 4 && values.back() - values.front() + 1 == std::ssize(values))
    return fmt::format("{}-{}", values.front(), values.back());
  std::vector<std::string> listed(values.size());
  std::ranges::transform(values, listed.begin(), [](int value) { return std::to_string(value); });
  return join(listed, "+");
}

}  // namespace

LabelScheme LabelScheme::parse(std::string_view text) {
  const auto refusal = [&](const std::string& cause) {
    return InputError("labels '{}': {}. Write them as necrosis=1,oedema=2,enhancing=4 or whole=1", text,
                      cause);
  };
  LabelScheme scheme;
  for (const std::string& entry : split(text, ",;")) {
    const std::vector<std::string> parts = split(entry, "=+");
    if (parts.size() < 2) throw refusal(fmt::format("'{}' is not NAME=VALUE", entry));
    std::string word = keyword(parts[0]);
    if (word == "edema") word = "oedema";
    if (word == "unlabeled") word = "unlabelled";
    const auto* label = std::ranges::find(kLabels.begin() + 1, kLabels.end(), word, &Label::name);
    if (label == kLabels.end()) {
      throw refusal(fmt::format("'{}' is not necrosis, oedema, enhancing, core, whole, ignore or unlabelled",
                                parts[0]));
    }
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const auto [first, last] = parse_range(parts[i]).value_or(std::pair(0, 0));
      if (first < 1 || last < first || last > 255)
        throw refusal(fmt::format("'{}' is not a number from 1 to 255, or a range of them", parts[i]));
      for (int value = first; value <= last; ++value) {
        if (scheme.meanings_[value] != Meaning::kNone) throw refusal(fmt::format("{} is used twice", value));
        scheme.meanings_[value] = static_cast<Meaning>(label - kLabels.begin());
      }
    }
  }
  if (scheme.regions().empty()) throw refusal("they outline no whole, core or enhancing region");
  return scheme;
}

LabelScheme LabelScheme::from(const std::vector<NamedValues>& labels) {
  std::string text;
  for (const auto& [name, values] : labels) {
    for (const int value : values) text += fmt::format("{}={},", name, value);
  }
  return parse(text);
}

LabelScheme LabelScheme::brats2018() { return find_edition("glioma-2018").scheme(); }
LabelScheme LabelScheme::brats2023() { return find_edition("glioma-2023").scheme(); }
LabelScheme LabelScheme::brats2024() { return find_edition("glioma-2024").scheme(); }

std::string LabelScheme::text() const {
  std::vector<std::string> entries;
  for (const auto& [name, values] : named_values()) entries.push_back(name + "=" + values_text(values));
  return join(entries, ",");
}

std::vector<NamedValues> LabelScheme::named_values() const {
  std::vector<NamedValues> labels;
  for (std::size_t label = 1; label < kLabels.size(); ++label) {
    std::vector<int> values;
    for (int value = 1; value < std::ssize(meanings_); ++value) {
      if (meanings_[value] == static_cast<Meaning>(label)) values.push_back(value);
    }
    if (!values.empty()) labels.push_back({std::string(kLabels[label].name), values});
  }
  return labels;
}

std::vector<int> LabelScheme::values_in(Region region) const {
  std::vector<int> values;
  for (int value = 1; value < std::ssize(meanings_); ++value) {
    if ((decode(value).value_or(0) & label_bit(region)) != 0) values.push_back(value);
  }
  return values;
}

bool LabelScheme::labels(Region region) const {
  const auto has = [&](Meaning meaning) { return value_of(meaning) != 0; };
  if (region == Region::kWhole) return has(Meaning::kWhole) || has(Meaning::kOedema);
  if (region == Region::kCore) return has(Meaning::kCore) || (labels_necrosis() && has(Meaning::kEnhancing));
  return has(Meaning::kEnhancing);
}

std::vector<Region> LabelScheme::regions() const {
  std::vector<Region> labelled;
  for (const Region region : kRegions) {
    if (labels(region)) labelled.push_back(region);
  }
  return labelled;
}

bool LabelScheme::labels_necrosis() const { return value_of(Meaning::kNecrosis) != 0; }

std::optional<std::uint8_t> LabelScheme::decode(std::uint8_t value) const {
  if (value != 0 && meanings_[value] == Meaning::kNone) return std::nullopt;
  return kLabels[static_cast<int>(meanings_[value])].flags;
}

std::uint8_t LabelScheme::encode(std::uint8_t flags) const {
  // Each meaning, innermost first, with the flags that may be written as it.
  constexpr std::array<std::pair<Meaning, int>, 6> kChoices{{{Meaning::kEnhancing, kEnhancing},
                                                             {Meaning::kNecrosis, kNecrosis},
                                                             {Meaning::kCore, kEnhancing | kCore},
                                                             {Meaning::kNecrosis, kCore},
                                                             {Meaning::kOedema, kEnhancing | kCore | kWhole},
                                                             {Meaning::kWhole, kEnhancing | kCore | kWhole}}};
  for (const auto& [meaning, accepted] : kChoices) {
    if ((flags & accepted) != 0 && value_of(meaning) != 0) return value_of(meaning);
  }
  return 0;
}

std::uint8_t LabelScheme::value_of(Meaning meaning) const {
  const auto* found = std::ranges::find(meanings_, meaning);
  return found == meanings_.end() ? 0 : found - meanings_.begin();
}

}  // namespace gyrus
