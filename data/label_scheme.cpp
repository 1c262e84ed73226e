#include "data/label_scheme.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "data/brain/tumour.h"
#include "data/findings.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

bool is_special(const NamedValues& label) { return label.name == "ignore" || label.name == "unlabelled"; }

// Such as "1+2+4", or "1-255".
std::string values_text(const std::vector<int>& values) {
  if (values.size() > 4 && values.back() - values.front() + 1 == std::ssize(values))
    return fmt::format("{}-{}", values.front(), values.back());
  std::vector<std::string> listed(values.size());
  std::ranges::transform(values, listed.begin(), [](int value) { return std::to_string(value); });
  return join(listed, "+");
}

NamedValues parse_label(const std::string& entry) {
  const std::vector<std::string> parts = split(entry, "=+");
  if (parts.size() < 2) throw InputError("'{}' is not NAME=VALUE", entry);
  NamedValues label{parts[0]};
  if (keyword(label.name) == "ignore") label.name = "ignore";
  if (keyword(label.name) == "unlabelled" || keyword(label.name) == "unlabeled") label.name = "unlabelled";
  for (const std::string& part : std::span(parts).subspan(1)) {
    const auto [first, last] = parse_range(part).value_or(std::pair(0, 0));
    if (first < 1 || last < first || last > 255)
      throw InputError("'{}' is not a number from 1 to 255, or a range of them", part);
    for (int value = first; value <= last; ++value) label.values.push_back(value);
  }
  return label;
}

// Each name once, with its values in order.
std::vector<NamedValues> tidied(const std::vector<NamedValues>& labels) {
  std::vector<NamedValues> tidy;
  for (const auto& [name, values] : labels) {
    auto own = std::ranges::find(tidy, name, &NamedValues::name);
    if (own == tidy.end()) own = tidy.insert(own, {name});
    std::set all(values.begin(), values.end());
    all.insert(own->values.begin(), own->values.end());
    if (all.empty() || *all.begin() < 1 || *all.rbegin() > 255)
      throw InputError("the label '{}' needs values from 1 to 255", name);
    own->values.assign(all.begin(), all.end());
  }
  return tidy;
}

// The names of the regions that hold a class, among those that `other` has too.
std::set<std::string> shared_names(std::uint8_t label, const LabelScheme& own, const LabelScheme& other) {
  std::set<std::string> names;
  for (const Region& region : own.regions) {
    if (region.has(label) && other.has_region(region.name())) names.insert(region.name());
  }
  return names;
}

}  // namespace

std::vector<int> LabelScheme::values_in(const Region& region) const {
  std::vector<int> values;
  for (int value = 1; value < 256; ++value) {
    if (region.has(decode(value).value_or(0))) values.push_back(value);
  }
  return values;
}

std::string LabelScheme::text() const {
  std::vector<std::string> entries;
  entries.reserve(labels.size());
  for (const auto& [name, values] : labels) entries.push_back(name + "=" + values_text(values));
  return join(entries, ",");
}

LabelScheme named_scheme(const std::vector<NamedValues>& labels) {
  LabelScheme scheme{tidied(labels)};
  std::map<int, std::vector<std::string>> names_of_value;
  for (const NamedValues& label : scheme.labels) {
    for (const int value : label.values) {
      if (is_special(label)) scheme.class_of_value[value] = label.name == "ignore" ? 0 : kUnlabelled;
      if (!is_special(label)) names_of_value[value].push_back(label.name);
    }
  }
  // Values that have the same names are one class.
  std::vector<std::uint8_t> unused = foreground().classes();
  std::erase(unused, kAnyForeground);
  std::map<std::vector<std::string>, std::uint8_t> classes;
  for (const auto& [value, names] : names_of_value) {
    if (scheme.class_of_value[value]) throw InputError("{} is used twice", value);
    if (!classes.contains(names)) {
      if (classes.size() == LabelScheme::kMostClasses)
        throw InputError("there are more than {} labels", LabelScheme::kMostClasses);
      const std::uint8_t fresh = unused[classes.size()];
      classes[names] = fresh;
      scheme.value_of_class[fresh] = value;
    }
    scheme.class_of_value[value] = classes[names];
  }
  for (const NamedValues& label : scheme.labels) {
    std::set<std::uint8_t> members;
    for (const int value : label.values) members.insert(*scheme.decode(value));
    if (members.size() == classes.size()) members.insert(kAnyForeground);
    if (!is_special(label))
      scheme.regions.emplace_back(label.name, std::vector(members.begin(), members.end()));
  }
  if (scheme.regions.empty()) throw InputError("they outline no region");
  return scheme;
}

LabelScheme merged_scheme(const LabelScheme& scheme) {
  std::vector<NamedValues> labels{{foreground().name(), scheme.values_in(foreground())}};
  std::ranges::copy_if(scheme.labels, std::back_inserter(labels), is_special);
  return named_scheme(labels);
}

LabelScheme parse_labels(std::string_view text) {
  Findings().attempt([&] { text = find_edition(text).labels; });
  try {
    std::vector<NamedValues> labels;
    std::ranges::transform(split(text, ",;"), std::back_inserter(labels), parse_label);
    // Among a tumour's words, another one is more likely a slip than a region of the user's own.
    int majority = 0;
    for (const NamedValues& label : labels)
      majority += is_special(label) ? 0 : is_tumour_label(label.name) ? 1 : -1;
    return majority > 0 ? tumour_scheme(labels) : named_scheme(labels);
  } catch (const InputError& error) {
    throw InputError(
        "labels '{}': {}. Write them as necrosis=1,oedema=2,enhancing=4, whole=1 or liver=1,spleen=2", text,
        error.what());
  }
}

void translate_labels(std::span<std::uint8_t> labels, const LabelScheme& from, const LabelScheme& to) {
  if (from == to || (from.is_tumour && to.is_tumour)) return;
  // Of the classes in all of those regions, the one that lies in the fewest others.
  std::array<std::uint8_t, 256> translated{};
  for (int label = 0; label < 256; ++label) {
    const std::set<std::string> wanted = shared_names(label, from, to);
    std::size_t fewest = wanted.empty() ? 0 : SIZE_MAX;
    for (int value = 1; value < 256 && fewest > wanted.size(); ++value) {
      const std::uint8_t candidate = to.decode(value).value_or(0);
      const std::set<std::string> names = shared_names(candidate, to, from);
      if (names.size() >= fewest || !std::ranges::includes(names, wanted)) continue;
      fewest = names.size();
      translated[label] = candidate;
    }
  }
  for (std::uint8_t& label : labels) label = translated[label];
}

}  // namespace gyrus
