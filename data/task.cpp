#include "data/task.h"

#include <algorithm>

#include "base/error.h"
#include "data/brain/tumour.h"

namespace gyrus {
namespace {

constexpr std::array kNormalisations{"zscore-interior", "zscore-with-rim", "zscore-nonzero", "zscore",
                                     "fixed"};
constexpr std::array kAnatomies{"brain", "head", "any"};

template <class Enum>
Enum parse_name(const auto& names, std::string_view text) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) throw InputError("its task needs '{}', which this version lacks", text);
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name(Normalisation normalisation) {
  return kNormalisations[static_cast<int>(normalisation)];
}

std::string_view name(Anatomy anatomy) { return kAnatomies[static_cast<int>(anatomy)]; }

Normalisation parse_normalisation(std::string_view text) {
  return parse_name<Normalisation>(kNormalisations, text);
}

Anatomy parse_anatomy(std::string_view text) { return parse_name<Anatomy>(kAnatomies, text); }

std::vector<Channel> channels_named(const std::vector<std::string>& names, Normalisation normalisation) {
  std::vector<Channel> channels;
  channels.reserve(names.size());
  for (const std::string& channel : names) channels.push_back({channel, normalisation});
  return channels;
}

std::vector<std::string> Preprocessing::channel_names() const {
  std::vector<std::string> names(channels.size());
  std::ranges::transform(channels, names.begin(), &Channel::name);
  return names;
}

bool Task::is_exclusive() const {
  for (std::size_t i = 0; i < targets.size(); ++i) {
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      if (targets[i].overlaps(targets[earlier])) return false;
    }
  }
  return targets.size() > 1;
}

std::vector<Region> Task::visible_targets() const {
  std::vector<Region> visible = targets;
  if (preprocessing.is_of_brains() && !std::ranges::contains(preprocessing.channels, "t1ce", &Channel::name))
    std::erase(visible, enhancing_tumour());
  return visible;
}

}  // namespace gyrus
