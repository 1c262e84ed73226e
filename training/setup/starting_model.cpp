#include "training/setup/starting_model.h"

#include <algorithm>

#include "base/log.h"
#include "data/preparation/intensities.h"
#include "eval/prediction/find_models.h"
#include "models/network.h"
#include "weights/imagenet.h"

namespace gyrus {
namespace {

bool has_channel(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::any_of(names, [&](const std::string& other) { return same_channel(name, other); });
}

// Those of `usual` that the data set has at all.
std::vector<std::string> available(std::vector<std::string> usual, const Dataset& data) {
  const auto is_absent = [&](const std::string& channel) { return !has_channel(data.channels, channel); };
  if (std::ranges::all_of(usual, is_absent)) return {};
  for (const std::string& channel : usual) {
    if (is_absent(channel)) warn("no case has {}, so the model will do without it", channel);
  }
  std::erase_if(usual, is_absent);
  return usual;
}

std::vector<std::string> choose_channels(const DataOptions& options, const Cohort& cohort,
                                         const ModelSpec& spec) {
  const Dataset& data = cohort.data;
  const bool is_of_brains = shows_brain_tumours(data.channels, cohort.scheme);
  std::vector<std::string> chosen = options.channels;
  if (chosen.empty()) chosen = available(spec.task.preprocessing.channel_names(), data);  // a parent's
  if (!chosen.empty()) return chosen;
  if (!is_of_brains) return data.channels;

  Findings findings;
  const std::vector<std::string> present = tumour_channels(data, findings);
  findings.raise();
  std::vector<std::string> usual(kModalities.begin(), kModalities.end());
  if (spec.architecture->least_inputs == 3) std::erase(usual, "t1");  // the other three are its colours
  chosen = available(usual, data);
  return chosen.empty() ? present : chosen;
}

// A parent's channels keep their normalisation, unless only one of the two tasks is a brain tumour's. A fixed
// window suits the labels that it was fitted to, so it is kept only with those.
void settle_channels(Task& task, const std::vector<std::string>& names, const Cohort& cohort) {
  Preprocessing& preprocessing = task.preprocessing;
  if (names.empty()) throw InputError("{}: has masks, but no images", cohort.data.source.string());
  const bool is_of_brains = shows_brain_tumours(names, cohort.scheme);
  if (!preprocessing.channels.empty() && preprocessing.is_of_brains() != is_of_brains)
    preprocessing.channels.clear();
  const std::vector<Channel> inherited = std::exchange(preprocessing.channels, {});
  if (inherited.empty()) preprocessing.anatomy = is_of_brains ? Anatomy::kBrain : Anatomy::kAny;
  if (is_of_brains) {
    preprocessing.channels =
        channels_named(names, inherited.empty() ? Normalisation::kInterior : inherited[0].normalisation);
    return;
  }
  const std::vector<Case> training = pick(cohort.data.cases, cohort.folds[0].split.train);
  for (const std::string& name : names) {
    const auto own =
        std::ranges::find_if(inherited, [&](const Channel& it) { return same_channel(it.name, name); });
    const bool is_kept = own != inherited.end() &&
                         (own->normalisation != Normalisation::kFixed || task.scheme == cohort.scheme);
    preprocessing.channels.push_back(is_kept ? *own : plan_channel(name, training, cohort.scheme));
  }
}

// Those of the scheme's regions that the network has outputs for.
std::vector<Region> choose_targets(const Architecture& architecture, const LabelScheme& scheme) {
  std::vector<Region> targets = scheme.regions;
  if (!scheme.is_tumour || architecture.tumour_outputs == nullptr) return targets;
  const std::vector<Region> outputs = architecture.tumour_outputs();
  std::erase_if(targets, [&](const Region& region) { return !std::ranges::contains(outputs, region); });
  if (targets.empty())
    throw InputError("the {} net marks the {} tumour, which {} lacks", architecture.name, outputs[0].name(),
                     scheme.text());
  return targets;
}

// ImageNet's trunk under a new head. Its three colours are the first three channels.
Arrays with_imagenet_trunk(ModelSpec& spec, const Path& file, std::uint64_t seed) {
  ImageNetWeights imagenet = read_imagenet_weights(file);
  spec.plan.variant = imagenet.config.variant;
  spec.input_scale = z_score_scale(spec.plan.variant);
  ModelSpec in_colour = spec;
  std::vector<Channel>& channels = in_colour.task.preprocessing.channels;
  channels.resize(std::min<std::size_t>(channels.size(), 3));
  const Network parent(in_colour);
  imagenet.arrays.merge(parent.parameters().initial_values(seed));
  return adapt_weights(parent, std::move(imagenet.arrays), Network(spec));
}

}  // namespace

std::optional<Model> read_parent(const ModelOptions& options) {
  if (options.from.empty()) return std::nullopt;
  const std::vector<Path> files = find_models(options.from);
  if (files.size() > 1) {
    throw InputError("{}: holds {} models. Name one, such as {}", options.from.string(), files.size(),
                     files[0].parent_path().string());
  }
  Model parent = read_model(files[0]);
  if (options.architecture != nullptr && options.architecture != parent.spec.architecture) {
    throw InputError("{}: is a {} net, not {}. Leave --net out", files[0].string(),
                     parent.spec.architecture->name, options.architecture->name);
  }
  return parent;
}

ModelSpec choose_spec(const ExperimentOptions& options, const Cohort& cohort,
                      const std::optional<Model>& parent, const Architecture* usual) {
  const std::vector<std::string>& offered =
      options.data.channels.empty() ? cohort.data.channels : options.data.channels;
  if (usual == nullptr)
    usual = &find_architecture(shows_brain_tumours(offered, cohort.scheme) ? "compact" : "unet3d");
  ModelSpec spec =
      parent ? parent->spec
             : ModelSpec{options.model.architecture != nullptr ? options.model.architecture : usual};
  if (!options.model.weights.empty() && spec.architecture->name != "multiscale")
    throw InputError("--weights are for a ResNet. Add --net multiscale, or use --from");
  if (parent && options.model.crop > 0 && spec.architecture->input == InputForm::kPatches)
    throw InputError("{}: is a 3D net, which keeps its patch. Leave --crop out", options.model.from.string());

  Preprocessing& preprocessing = spec.task.preprocessing;
  spec.data_channels = cohort.data.channels;
  settle_channels(spec.task, choose_channels(options.data, cohort, spec), cohort);
  if (options.data.spacing) preprocessing.spacing = options.data.spacing;
  if (!preprocessing.spacing) preprocessing.spacing = median_spacing(cohort.data.cases);
  preprocessing.upsamples_thick_slices = spec.architecture->input == InputForm::kPatches;

  spec.has_explicit_scheme =
      options.data.labels || (spec.has_explicit_scheme && spec.task.scheme == cohort.scheme);
  preprocessing.takes_subsets = false;  // unless this training drops channels too
  spec.least_peak_logit = 0;            // a parent's belongs to its weights
  spec.task.scheme = cohort.scheme;
  spec.task.targets = choose_targets(*spec.architecture, cohort.scheme);
  return spec;
}

Model starting_model(ModelSpec spec, const ExperimentOptions& options, std::optional<Model> parent,
                     bool takes_grade) {
  Arrays arrays;
  if (parent) {
    if (spec.takes_grade && !takes_grade)
      warn("the parent's grade input is dropped, as if all cases were LGG. `train --grade inject` keeps it");
    spec.takes_grade = spec.takes_grade && takes_grade;
    spec.only_grade = Grade::kUnknown;
    arrays = adapt_weights(Network(parent->spec), std::move(parent->arrays), Network(spec), options.seed);
  } else if (options.model.weights.empty()) {
    arrays = Network(spec).parameters().initial_values(options.seed);
  } else {
    arrays = with_imagenet_trunk(spec, options.model.weights, options.seed);
  }
  Model model{std::move(spec), std::move(arrays)};
  return takes_grade ? with_grade_input(std::move(model)) : model;
}

Model with_grade_input(Model model) {
  const Network before(model.spec);
  model.spec.takes_grade = true;
  model.arrays = adapt_weights(before, std::move(model.arrays), Network(model.spec));
  return model;
}

}  // namespace gyrus
