#include "training/starting_model.h"

#include <algorithm>

#include "base/log.h"
#include "eval/prediction/find_models.h"
#include "models/network.h"
#include "weights/imagenet.h"

namespace gyrus {
namespace {

// Those of `usual` that the data set has at all. A single case that lacks one is refused when it is loaded.
std::vector<Modality> choose_modalities(const ExperimentOptions& options, const Dataset& data,
                                        std::vector<Modality> usual) {
  if (!options.modalities.empty()) return parse_modalities(options.modalities);
  const auto is_absent = [&](Modality modality) {
    return std::ranges::none_of(data.cases,
                                [&](const Case& scan_case) { return scan_case.images.contains(modality); });
  };
  if (std::ranges::all_of(usual, is_absent)) return usual;
  for (const Modality modality : usual) {
    if (is_absent(modality)) warn("no case has {}, so the model will do without it", name(modality));
  }
  std::erase_if(usual, is_absent);
  return usual;
}

Model read_parent(const ExperimentOptions& options) {
  const std::vector<Path> files = find_models(options.from);
  if (files.size() > 1) {
    throw InputError("{}: holds {} models. Name one, such as {}", options.from.string(), files.size(),
                     files[0].parent_path().string());
  }
  Model parent = read_model(files[0]);
  if (!options.net.empty() && parse_net(options.net) != parent.spec.net) {
    throw InputError("{}: is a {} net, not {}. Leave --net out", files[0].string(), name(parent.spec.net),
                     options.net);
  }
  return parent;
}

void set_labels(ModelSpec& spec, const LabelScheme& scheme) {
  spec.scheme = scheme;
  spec.regions = scheme.regions();
  if (spec.net != Net::kMultiscale) return;
  if (!scheme.labels(Region::kWhole))
    throw InputError("the multi-scale net marks the whole tumour, which {} lacks", scheme.text());
  spec.regions = {Region::kWhole};
}

// ImageNet's trunk under a new head. Its three colours are the first three channels.
Arrays with_imagenet_trunk(ModelSpec& spec, const Path& file, std::uint64_t seed) {
  if (spec.net != Net::kMultiscale)
    throw InputError("--weights are for a ResNet. Add --net multiscale, or use --from");
  ImageNetWeights imagenet = read_imagenet_weights(file);
  spec.variant = imagenet.config.variant;
  spec.input_scale = z_score_scale(spec.variant);
  ModelSpec in_colour = spec;
  std::vector<Modality>& modalities = in_colour.preprocessing.modalities;
  modalities.resize(std::min<std::size_t>(modalities.size(), 3));
  const Network parent(in_colour);
  imagenet.arrays.merge(parent.parameters().initial_values(seed));
  return adapt_inputs(parent, std::move(imagenet.arrays), Network(spec));
}

}  // namespace

Model starting_model(const ExperimentOptions& options, const Cohort& cohort, Net default_net,
                     bool takes_grade) {
  std::optional<Model> parent;
  ModelSpec spec;
  Preprocessing& preprocessing = spec.preprocessing;
  if (options.from.empty()) {
    spec.net = options.net.empty() ? default_net : parse_net(options.net);
    preprocessing = {{kModalities.begin(), kModalities.end()}, median_spacing(cohort.data.cases)};
    if (spec.net == Net::kMultiscale) std::erase(preprocessing.modalities, Modality::kT1);
  } else {
    parent = read_parent(options);
    spec = parent->spec;
  }
  preprocessing.modalities = choose_modalities(options, cohort.data, preprocessing.modalities);
  if (const std::vector<float>& mm = options.spacing; !mm.empty()) {
    if (mm.size() == 2) throw InputError("--spacing takes one value or three");
    preprocessing.spacing = mm.size() == 1 ? Spacing{mm[0], mm[0], mm[0]} : Spacing{mm[0], mm[1], mm[2]};
  }
  set_labels(spec, cohort.scheme);
  spec.has_explicit_scheme = !options.labels.empty() || (parent && parent->spec.has_explicit_scheme &&
                                                         parent->spec.scheme == spec.scheme);

  Arrays arrays;
  if (parent) {
    if (spec.takes_grade && !takes_grade)
      warn("the parent's grade input is dropped, as if all cases were LGG. `train --grade inject` keeps it");
    spec.takes_grade = spec.takes_grade && takes_grade;
    spec.only_grade = Grade::kUnknown;
    arrays = adapt_inputs(Network(parent->spec), std::move(parent->arrays), Network(spec));
  } else {
    arrays = options.weights.empty() ? Network(spec).parameters().initial_values(options.seed)
                                     : with_imagenet_trunk(spec, options.weights, options.seed);
  }
  Model model{spec, std::move(arrays)};
  return takes_grade ? with_grade_input(std::move(model)) : model;
}

Model with_grade_input(Model model) {
  const Network before(model.spec);
  model.spec.takes_grade = true;
  model.arrays = adapt_inputs(before, std::move(model.arrays), Network(model.spec));
  return model;
}

}  // namespace gyrus
