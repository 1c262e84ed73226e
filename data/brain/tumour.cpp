#include "data/brain/tumour.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr std::string_view kSince2023 = "necrosis=1,oedema=2,enhancing=3";
constexpr std::string_view kWithCavity = "necrosis=1,oedema=2,enhancing=3,ignore=4";

constexpr Edition kEditions[] = {
    {"glioma-2018", "necrosis=1,oedema=2,enhancing=4", {.dilations = 3, .negligible_mm3 = 50}},
    {"glioma-2023", kSince2023, {.dilations = 3, .negligible_mm3 = 50}},
    {"glioma-2024", kWithCavity, {.dilations = 3, .negligible_mm3 = 20}},
    {"metastases", kSince2023, {.dilations = 1, .negligible_mm3 = 2}},
    {"meningioma", kSince2023, {.dilations = 1, .negligible_mm3 = 50}},
    {"meningioma-rt", "whole=1", {.dilations = 1, .negligible_mm3 = 50}},
    {"paediatric-2023", kSince2023, {.dilations = 3, .negligible_mm3 = 50}},
    // 2 is tumour that does not enhance, and 3 is cyst.
    {"paediatric-2024", "enhancing=1,core=2+3,oedema=4", {.dilations = 5, .negligible_mm3 = 10}},
};

constexpr std::uint8_t kInCore = kWhole | kCore, kInEnhancing = kInCore | kEnhancing,
                       kInNecrosis = kInCore | kNecrosis;

struct Word {
  std::string_view name;
  std::uint8_t label;
};
constexpr std::array<Word, 7> kWords{{{"necrosis", kInNecrosis},
                                      {"oedema", kWhole},
                                      {"enhancing", kInEnhancing},
                                      {"core", kInCore},
                                      {"whole", kWhole},
                                      {"ignore", 0},
                                      {"unlabelled", kUnlabelled}}};

// A region may list the values of its parts too, as in "whole=1+2,core=2". The innermost word then counts.
bool encloses(const Word& outer, const Word& inner) {
  const bool is_region = outer.name == "whole" || outer.name == "core";
  return is_region && inner.name != outer.name && (inner.label & outer.label) == outer.label;
}

const Word* find_word(std::string_view name) {
  const std::string word = keyword(name);
  return std::ranges::find(kWords, word == "edema" ? "oedema" : word, &Word::name);
}

// The lowest value of a label, or 0 if the scheme lacks it.
int value_of(const LabelScheme& scheme, std::string_view name) {
  const auto found = std::ranges::find(scheme.labels, name, &NamedValues::name);
  return found == scheme.labels.end() ? 0 : found->values[0];
}

// A class is written as the innermost label that holds it and that the scheme has.
int innermost_value(const LabelScheme& scheme, int bits) {
  constexpr Word kChoices[] = {{"enhancing", kEnhancing},    {"necrosis", kNecrosis},
                               {"core", kEnhancing | kCore}, {"necrosis", kCore},
                               {"oedema", kInEnhancing},     {"whole", kInEnhancing}};
  for (const auto& [name, accepted] : kChoices) {
    if ((bits & accepted) != 0 && value_of(scheme, name) != 0) return value_of(scheme, name);
  }
  return 0;
}

}  // namespace

std::string_view name(Grade grade) { return std::array{"unknown", "HGG", "LGG"}[static_cast<int>(grade)]; }

std::optional<Grade> find_grade(std::string_view text) {
  constexpr std::string_view kSpellings[] = {"  unknown na ", " hgg high highgrade ", " lgg low lowgrade "};
  for (const Grade grade : {Grade::kUnknown, Grade::kHigh, Grade::kLow}) {
    if (kSpellings[static_cast<int>(grade)].contains(" " + keyword(text) + " ")) return grade;
  }
  return std::nullopt;
}

const std::vector<Region>& tumour_regions() {
  static const std::vector<Region> regions{
      {"whole", {kWhole, kInCore, kInEnhancing, kInNecrosis, kAnyForeground}},
      {"core", {kInCore, kInEnhancing, kInNecrosis}},
      {"enhancing", {kInEnhancing}}};
  return regions;
}

const Region& whole_tumour() { return tumour_regions()[0]; }
const Region& tumour_core() { return tumour_regions()[1]; }
const Region& enhancing_tumour() { return tumour_regions()[2]; }

const Region& necrosis() {
  static const Region region("necrosis", {kInNecrosis});
  return region;
}

bool is_tumour_label(std::string_view name) {
  return find_word(name) != kWords.end() && is_foreground(find_word(name)->label);
}

LabelScheme tumour_scheme(const std::vector<NamedValues>& labels) {
  LabelScheme scheme{.is_tumour = true};
  std::array<const Word*, 256> words{};  // by value
  for (const auto& [name, values] : labels) {
    if (find_word(name) == kWords.end())
      throw InputError("'{}' is not necrosis, oedema, enhancing, core, whole, ignore or unlabelled", name);
    for (const int value : values) {
      if (value < 1 || value > 255) throw InputError("{} is not a number from 1 to 255", value);
      const Word *const own = find_word(name), *const earlier = words[value];
      if (earlier != nullptr && !encloses(*earlier, *own) && !encloses(*own, *earlier))
        throw InputError("{} is used twice", value);
      if (earlier == nullptr || encloses(*earlier, *own)) words[value] = own;
      scheme.class_of_value[value] = words[value]->label;
    }
  }
  for (const auto& [name, values] : labels) {
    if (!values.empty() && !std::ranges::contains(words, find_word(name)))
      throw InputError("'{}' has no value of its own", name);
  }
  for (const Word& word : kWords) {
    NamedValues label{std::string(word.name)};
    for (int value = 1; value < 256; ++value) {
      if (words[value] == &word) label.values.push_back(value);
    }
    if (!label.values.empty()) scheme.labels.push_back(label);
  }
  for (int bits = 1; bits < kInside; ++bits) scheme.value_of_class[bits] = innermost_value(scheme, bits);

  const auto has = [&](std::string_view name) { return value_of(scheme, name) != 0; };
  if (has("whole") || has("oedema")) scheme.regions.push_back(whole_tumour());
  if (has("core") || (has("necrosis") && has("enhancing"))) scheme.regions.push_back(tumour_core());
  if (has("enhancing")) scheme.regions.push_back(enhancing_tumour());
  if (scheme.regions.empty()) throw InputError("they outline no whole, core or enhancing region");
  return scheme;
}

const Edition& find_edition(std::string_view name) {
  std::vector<std::string> names;
  for (const Edition& edition : kEditions) {
    if (edition.name == lower_case(name)) return edition;
    names.emplace_back(edition.name);
  }
  throw InputError("'{}' is not a BraTS challenge: choose from {}", name, join(names, ", "));
}

}  // namespace gyrus
