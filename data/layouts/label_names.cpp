#include "data/layouts/label_names.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/tables/spreadsheet.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

using Description = nlohmann::ordered_json;

// Decathlon maps values to names. nnU-Net maps names to a value, or to all the values of a region.
std::vector<NamedValues> read_titles(const Description& labels, const Path& path) {
  std::vector<NamedValues> titles;
  for (const auto& entry : labels.items()) {
    const bool keyed_by_value = entry.value().is_string() && parse_integer(entry.key());
    NamedValues title{keyed_by_value ? entry.value().get<std::string>() : entry.key()};
    for (const Description& listed : keyed_by_value ? Description(entry.key()) : entry.value()) {
      const auto value = listed.is_structured()
                             ? std::nullopt
                             : parse_integer(listed.is_string() ? listed.get<std::string>() : listed.dump());
      if (!value) throw InputError("{}: the label '{}' has no whole number", path.string(), title.name);
      if (*value != 0) title.values.push_back(*value);
    }
    if (!title.values.empty()) titles.push_back(std::move(title));
  }
  return titles;
}

// The name that LabelScheme has for a title, "non-enhancing" if that is all it says, or empty if in doubt.
std::string_view label_name(std::string_view title) {
  const std::string word = keyword(title);
  const auto has = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](auto part) { return word.find(part) != std::string::npos; });
  };
  const auto is = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) > 0;
  };
  const bool negated =
      has({"non", "not", "unenh", "without", "noenh", "nocontrast"}) || is({"net", "nce", "ncet"});
  const bool oedema = has({"edema", "snfh", "flair", "surrounding", "peritumo"}) || is({"ed"});
  const bool necrosis = has({"necro", "cyst", "ncr", "netc"}) || is({"cc"});
  const bool enhancing = !negated && (has({"enhanc"}) || is({"et", "ce", "cet"}));
  const bool cavity = has({"cavity"}) || is({"empty", "rc"});
  if (is({"ignore", "unlabelled", "unlabeled"})) return "unlabelled";
  if (std::ranges::count(std::array{oedema, necrosis, enhancing, cavity}, true) > 1) return {};
  if (negated && has({"nonnecro", "nonedema", "nonoedema", "noncyst", "nontumo", "noncore"})) return {};
  if (oedema) return "oedema";
  if (necrosis) return "necrosis";
  if (enhancing) return "enhancing";
  if (cavity) return "ignore";
  if (negated && (has({"enh"}) || word.size() <= 4)) return has({"core"}) ? "necrosis" : "non-enhancing";
  if (negated) return {};
  if (has({"core"}) || is({"tc"})) return "core";
  return has({"whole"}) || is({"wt", "tumour", "tumor", "lesion", "gtv"}) ? "whole" : "";
}

LabelScheme interpret(const std::vector<NamedValues>& titles, const Path& path) {
  constexpr std::array<std::string_view, 7> kInnermostFirst{"unlabelled", "ignore", "enhancing", "necrosis",
                                                            "oedema",     "core",   "whole"};
  const bool has_oedema =
      std::ranges::any_of(titles, [](const NamedValues& it) { return label_name(it.name) == "oedema"; });
  std::map<int, const std::string_view*> meanings;
  for (const NamedValues& title : titles) {
    std::string_view name = label_name(title.name);
    // Beside oedema it is part of the core. Alone, some mean the core by it and others the oedema.
    if (name == "non-enhancing" && has_oedema) name = "necrosis";
    const auto* meaning = std::ranges::find(kInnermostFirst, name);
    if (meaning == kInnermostFirst.end()) {
      throw InputError("{}: the label '{}' is not plainly necrosis, oedema, enhancing, core or whole tumour",
                       path.string(), title.name);
    }
    for (const int value : title.values) {
      const auto held = meanings.emplace(value, meaning).first;
      held->second = std::min(held->second, meaning);
    }
  }
  std::vector<NamedValues> labels;
  labels.reserve(meanings.size());
  for (const auto& [value, meaning] : meanings) labels.push_back({std::string(*meaning), {value}});
  return LabelScheme::from(labels);
}

// nnU-Net paints the regions in the order in which they are listed, each with its value in `order`.
void paint_regions(std::vector<NamedValues>& titles, const std::vector<int>& order, const Path& path) {
  std::erase_if(titles, [](const NamedValues& it) { return label_name(it.name) == "unlabelled"; });
  if (order.size() != titles.size())
    throw InputError("{}: its regions_class_order must have one value for each region", path.string());
  for (std::size_t i = 0; i < order.size(); ++i) titles[i].values = {order[i]};
}

}  // namespace

LabelScheme read_described_labels(const Path& description, MaskSource source) {
  try {
    const Description json = Description::parse(read_text(description));
    std::vector<NamedValues> titles = read_titles(json.at("labels"), description);
    if (source == MaskSource::kPrediction && json.contains("regions_class_order"))
      paint_regions(titles, json.at("regions_class_order"), description);
    return interpret(titles, description);
  } catch (const Description::exception& error) {
    throw InputError("{}: does not describe labels as Decathlon or nnU-Net do: {}", description.string(),
                     error.what());
  }
}

}  // namespace gyrus
