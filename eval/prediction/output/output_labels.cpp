#include "eval/prediction/output/output_labels.h"

namespace gyrus {

LabelScheme output_scheme(const Dataset& data, const ModelSpec& model) {
  const LabelScheme& own = model.task.scheme;
  if (model.has_explicit_scheme || !data.scheme || data.scheme->is_tumour != own.is_tumour) return own;
  if (!own.is_tumour) return names_of(data.scheme->regions) == names_of(own.regions) ? *data.scheme : own;
  if (data.challenge != "paediatric") return *data.scheme;
  // The two years have the same names and other values. Without masks, only the model can tell.
  const LabelScheme since_2024 = find_edition("paediatric-2024").scheme();
  return own == since_2024 ? since_2024 : edition_of(data).scheme();
}

std::vector<Region> output_regions(const Dataset& data, const LabelScheme& scheme,
                                   const std::vector<Region>& marked) {
  std::vector<Region> regions = scheme.regions;
  std::erase_if(regions, [&](const Region& region) { return find_region(marked, region.name()) == nullptr; });
  if (regions.empty())
    throw InputError("{}: its labels have none of the model's regions", data.source.string());
  return regions;
}

}  // namespace gyrus
