#include "models/model.h"

#include <libdeflate.h>

#include <algorithm>

#include "data/layouts/case_names.h"
#include "data/tables/text.h"
#include "eval/json_file.h"
#include "models/network.h"
#include "weights/imagenet.h"
#include "weights/model_file.h"

namespace gyrus {
namespace {

constexpr std::array<std::string_view, 4> kNets{"compact", "multiscale", "deepscan", "deepscan-deep"};

ResNetVariant parse_variant(const std::string& text) {
  for (const auto variant : {ResNetVariant::kKerasOld, ResNetVariant::kKerasNew, ResNetVariant::kTorch}) {
    if (name_of(variant) == text) return variant;
  }
  throw InputError("{} is not a known ResNet", text);
}

template <class Term>
Term known(const std::optional<Term>& term, const std::string& text) {
  if (!term) throw InputError("{} is not a known name", text);
  return *term;
}

OrderedJson describe(const std::vector<NamedValues>& sets) {
  auto list = OrderedJson::array();
  for (const auto& [name, values] : sets) list.push_back({{"name", name}, {"values", values}});
  return list;
}

OrderedJson describe(const Task& task) {
  auto channels = OrderedJson::array();
  for (const Task::Channel& channel : task.channels)
    channels.push_back({{"name", channel.name}, {"normalisation", name(channel.normalisation)}});
  return {{"anatomy", name(task.anatomy)},
          {"channels", channels},
          {"labels", describe(task.labels)},
          {"targets", describe(task.targets)}};
}

Task parse_task(const OrderedJson& json) {
  Task task{.anatomy = parse_anatomy(json.at("anatomy").get<std::string>())};
  for (const OrderedJson& channel : json.at("channels"))
    task.channels.push_back(
        {channel.at("name"), parse_normalisation(channel.at("normalisation").get<std::string>())});
  for (const OrderedJson& label : json.at("labels"))
    task.labels.push_back({label.at("name"), label.at("values")});
  for (const OrderedJson& target : json.at("targets"))
    task.targets.push_back({target.at("name"), target.at("values")});
  return task;
}

void parse_format_2(const OrderedJson& json, ModelSpec& spec) {
  const Task task = parse_task(json.at("task"));
  spec.preprocessing = preprocessing_of(task, json.at("spacing").get<Spacing>());
  spec.scheme = scheme_of(task);
  spec.regions = regions_of(task);
  spec.has_explicit_scheme = json.at("explicit_labels");
  spec.smallest_lesion_mm3 = json.at("smallest_lesion_mm3");
  for (const std::string hash : json.at("seen")) spec.seen.insert(std::strtoull(hash.c_str(), nullptr, 16));
}

void parse_format_1(const OrderedJson& json, ModelSpec& spec) {
  std::string modalities;
  for (const std::string modality : json.at("modalities")) modalities += modality + ",";
  spec.preprocessing = {parse_modalities(modalities), json.at("spacing").get<Spacing>(),
                        Normalisation::kWithRim};
  spec.scheme = LabelScheme::parse(json.at("labels").get<std::string>());
  for (const std::string region : json.at("regions"))
    spec.regions.push_back(known(find_region(region), region));
  spec.seen_cases = json.at("seen_cases").get<std::set<std::string>>();
  spec.seen_patients = json.at("seen_patients").get<std::set<std::string>>();
}

ModelSpec parse_spec(const OrderedJson& json) {
  ModelSpec spec;
  spec.net = parse_net(json.at("net").get<std::string>());
  spec.variant = parse_variant(json.at("resnet_variant"));
  spec.input_scale = json.at("input_scale");
  spec.takes_grade = json.at("takes_grade");
  if (const auto& grade = json.at("only_grade"); !grade.is_null()) {
    spec.only_grade = known(find_grade(grade.get<std::string>()), grade);
  }
  spec.knows_flips = json.at("knows_flips");
  json.contains("task") ? parse_format_2(json, spec) : parse_format_1(json, spec);
  return spec;
}

}  // namespace

std::string_view name(Net net) { return kNets[static_cast<int>(net)]; }

Net parse_net(std::string_view text) {
  const auto found = std::ranges::find(kNets, text);
  if (found == kNets.end()) throw InputError("{} is not a known network", text);
  return static_cast<Net>(found - kNets.begin());
}

std::vector<Region> ModelSpec::reported_regions() const {
  std::vector<Region> reported = regions;
  if (std::ranges::count(preprocessing.modalities, Modality::kT1ce) == 0)
    std::erase(reported, Region::kEnhancing);
  return reported;
}

void ModelSpec::add_seen(const Case& scan_case) {
  seen.insert(scan_case.content.begin(), scan_case.content.end());
}

bool ModelSpec::has_seen(const Case& scan_case) const {
  const std::string own = lower_case(scan_case.patient);
  // Format 1 took a visit such as "p01_visit2" for a patient.
  const auto is_same_patient = [&](const std::string& patient) {
    return patient.starts_with(own) && (patient == own || patient_of(patient) == own);
  };
  return share_an_image(scan_case.content, seen) || share_an_image(scan_case.other_visits, seen) ||
         seen_cases.contains(scan_case.id) || std::ranges::any_of(seen_patients, is_same_patient);
}

std::string describe_as_json(const ModelSpec& spec) {
  auto seen = OrderedJson::array();
  for (const std::uint64_t hash : spec.seen) seen.push_back(fmt::format("{:016x}", hash));
  return json_text({{"net", name(spec.net)},
                    {"resnet_variant", name_of(spec.variant)},
                    {"input_scale", spec.input_scale},
                    {"task", describe(spec.task())},
                    {"explicit_labels", spec.has_explicit_scheme},
                    {"spacing", spec.preprocessing.spacing.value()},
                    {"takes_grade", spec.takes_grade},
                    {"only_grade",
                     spec.only_grade == Grade::kUnknown ? OrderedJson() : OrderedJson(name(spec.only_grade))},
                    {"knows_flips", spec.knows_flips},
                    {"smallest_lesion_mm3", spec.smallest_lesion_mm3},
                    {"seen", seen}});
}

void write_model(const Path& path, const Model& model) {
  write_model_file(path, {describe_as_json(model.spec), model.arrays});
}

Model read_model(const Path& path) {
  ModelFile file = read_model_file(path);
  try {
    Model model{parse_spec(OrderedJson::parse(file.description)), std::move(file.arrays)};
    Network(model.spec).parameters().require(model.arrays);
    return model;
  } catch (const OrderedJson::exception&) {
    throw InputError("{}: is not a segmentation model. Use a {} that `gyrus train` wrote", path.string(),
                     kModelFile);
  } catch (const InputError& error) {
    throw InputError("{}: is not a usable model: {}", path.string(), error.what());
  }
}

std::uint32_t checksum(const Arrays& arrays) {
  std::uint32_t sum = 0;
  for (const auto& entry : arrays)
    sum = libdeflate_crc32(sum, entry.second.values.data(), entry.second.values.size() * sizeof(float));
  return sum;
}

}  // namespace gyrus
