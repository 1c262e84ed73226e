#include "data/layouts/label_names.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/brain/tumour.h"
#include "data/channels.h"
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
    return std::ranges::any_of(parts, [&](auto part) { return word.contains(part); });
  };
  const auto is = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::contains(words, word);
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
  return tumour_scheme(labels);
}

// nnU-Net paints the regions in the order in which they are listed, each with its value in `order`. So a
// region also shows as the values of the later ones that lie within it.
void paint_regions(std::vector<NamedValues>& titles, const std::vector<int>& order, const Path& path) {
  std::erase_if(titles, [](const NamedValues& it) { return label_name(it.name) == "unlabelled"; });
  if (order.size() != titles.size())
    throw InputError("{}: its regions_class_order must have one value for each region", path.string());
  for (std::size_t i = 0; i < order.size(); ++i) {
    std::vector painted{order[i]};
    const auto is_within = [&](int value) { return std::ranges::contains(titles[i].values, value); };
    for (std::size_t later = i + 1; later < order.size(); ++later) {
      if (std::ranges::all_of(titles[later].values, is_within)) painted.push_back(order[later]);
    }
    titles[i].values = painted;
  }
}

bool is_of_brain_tumours(const std::vector<NamedValues>& titles, const std::vector<std::string>& channels) {
  int known = 0, others = 0;
  bool names_a_part = false;  // that only a brain tumour has
  for (const NamedValues& title : titles) {
    const std::string_view name = label_name(title.name);
    if (name == "unlabelled") continue;
    const auto has = [&](const char* part) { return keyword(title.name).contains(part); };
    const bool is_part = name == "oedema" || name == "enhancing" || name == "non-enhancing" ||
                         std::ranges::any_of(std::array{"enhanc", "edema", "necro"}, has);
    const bool is_whole_organ =
        has("whole") && keyword(title.name) != "whole" && !has("tumo") && !has("lesion");
    ++(is_part || (!name.empty() && !is_whole_organ) ? known : others);
    names_a_part = names_a_part || is_part;
  }
  if (names_a_part) return has_modality(channels) && known > others;
  // A plain "lesion" is a brain tumour only if every channel is one of its sequences.
  return others == 0 &&
         std::ranges::all_of(channels, [](const std::string& it) { return has_modality({it}); });
}

LabelScheme under_own_names(std::vector<NamedValues> titles, const Path& path) {
  for (NamedValues& title : titles)
    title.name = label_name(title.name) == "unlabelled" ? "unlabelled" : std::string(trim(title.name));
  try {
    return named_scheme(titles);
  } catch (const InputError& error) {
    throw InputError("{}: its labels cannot be used: {}", path.string(), error.what());
  }
}

template <class Read>
LabelScheme read_description(const Path& description, const Read& read) {
  try {
    const Description json = Description::parse(read_text(description));
    return read(json, read_titles(json.at("labels"), description));
  } catch (const Description::exception& error) {
    throw InputError("{}: does not describe labels as Decathlon or nnU-Net do: {}", description.string(),
                     error.what());
  }
}

}  // namespace

LabelScheme read_described_labels(const Path& description, const std::vector<std::string>& channels) {
  return read_description(description, [&](const Description&, const std::vector<NamedValues>& titles) {
    return is_of_brain_tumours(titles, channels) ? interpret(titles, description)
                                                 : under_own_names(titles, description);
  });
}

LabelScheme read_predicted_labels(const Path& description, const LabelScheme& truth) {
  return read_description(description, [&](const Description& json, std::vector<NamedValues> titles) {
    if (json.contains("regions_class_order"))
      paint_regions(titles, json.at("regions_class_order"), description);
    if (truth.is_tumour) return interpret(titles, description);
    return under_own_names(titles, description);
  });
}

}  // namespace gyrus
