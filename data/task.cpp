#include "data/task.h"

#include <algorithm>

#include "base/error.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr std::array<std::string_view, 3> kNormalisations{"zscore-interior", "zscore-with-rim",
                                                          "zscore-nonzero"};
constexpr std::array<std::string_view, 3> kAnatomies{"brain", "head", "any"};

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

template <class Enum>
Enum parse_name(const std::array<std::string_view, 3>& names, std::string_view text) {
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

Task make_task(const Preprocessing& preprocessing, const LabelScheme& scheme,
               const std::vector<Region>& regions) {
  Task task{.anatomy = preprocessing.anatomy, .labels = scheme.named_values()};
  for (const Modality modality : preprocessing.modalities)
    task.channels.push_back({std::string(name(modality)), preprocessing.normalisation});
  for (const Region region : regions)
    task.targets.push_back({std::string(name(region)), scheme.values_in(region)});
  return task;
}

Preprocessing preprocessing_of(const Task& task, const Spacing& spacing) {
  std::string names;
  for (const Task::Channel& channel : task.channels) {
    names += channel.name + ",";
    if (channel.normalisation != task.channels[0].normalisation)
      throw InputError("its channels are normalised in different ways, which this version cannot do");
  }
  return {parse_modalities(names), spacing, task.channels.at(0).normalisation, task.anatomy};
}

LabelScheme scheme_of(const Task& task) { return LabelScheme::from(task.labels); }

std::vector<Region> regions_of(const Task& task) {
  const LabelScheme scheme = scheme_of(task);
  std::vector<Region> regions;
  for (const NamedValues& target : task.targets) {
    const std::optional<Region> region = find_region(target.name);
    if (!region || scheme.values_in(*region) != target.values)
      throw InputError("its target '{}' is not the whole, core or enhancing tumour of its labels",
                       target.name);
    regions.push_back(*region);
  }
  return regions;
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
