#include "models/model.h"

#include <libdeflate.h>

#include <algorithm>

#include "base/json_file.h"
#include "data/label_json.h"
#include "data/layouts/case_names.h"
#include "data/tables/text.h"
#include "models/built_in.h"
#include "models/network.h"
#include "weights/imagenet.h"
#include "weights/model_file.h"

namespace gyrus {
namespace {

ResNetVariant parse_variant(const std::string& text) {
  for (const auto variant : {ResNetVariant::kKerasOld, ResNetVariant::kKerasNew, ResNetVariant::kTorch}) {
    if (name_of(variant) == text) return variant;
  }
  throw InputError("{} is not a known ResNet", text);
}

OrderedJson describe(const Task& task) {
  auto channels = OrderedJson::array(), targets = OrderedJson::array();
  for (const auto& [channel, normalisation, window] : task.preprocessing.channels) {
    channels.push_back({{"name", channel}, {"normalisation", name(normalisation)}});
    if (normalisation != Normalisation::kFixed) continue;
    channels.back().update(
        {{"low", window.low}, {"high", window.high}, {"mean", window.mean}, {"deviation", window.deviation}});
  }
  for (const Region& target : task.targets)
    targets.push_back(NamedValues{target.name(), task.scheme.values_in(target)});
  return {{"anatomy", name(task.preprocessing.anatomy)},
          {"channels", channels},
          {"takes_subsets", task.preprocessing.takes_subsets},
          {"tumour_labels", task.scheme.is_tumour},
          {"labels", task.scheme.labels},
          {"targets", targets}};
}

// Axes are (depth, height, width).
OrderedJson describe(const NetworkPlan& plan) {
  auto levels = OrderedJson::array();
  for (const auto& [width, stride, kernel] : plan.levels)
    levels.push_back({{"width", width},
                      {"stride", {stride.d, stride.h, stride.w}},
                      {"kernel", {kernel.d, kernel.h, kernel.w}}});
  return {{"patch", {plan.patch.depth, plan.patch.height, plan.patch.width}}, {"levels", levels}};
}

int number_up_to(const OrderedJson& json, int most) {
  if (json < 1 || json > most)
    throw InputError("its network has a size of {}, which is not from 1 to {}", json.dump(), most);
  return json;
}

NetworkPlan parse_plan(const OrderedJson& description) {
  NetworkPlan plan{.variant = parse_variant(description.at("resnet_variant"))};
  if (!description.contains("plan")) return plan;
  const auto axes = [](const OrderedJson& json, int most) {
    return op::PerAxis<1>(number_up_to(json.at(0), most), number_up_to(json.at(1), most),
                          number_up_to(json.at(2), most));
  };
  const op::PerAxis<1> patch = axes(description["plan"].at("patch"), 1024);
  plan.patch = {.height = patch.h, .width = patch.w, .depth = patch.d};
  for (const OrderedJson& level : description["plan"].at("levels"))
    plan.levels.push_back(
        {number_up_to(level.at("width"), 4096), axes(level.at("stride"), 2), axes(level.at("kernel"), 3)});
  return plan;
}

const Region& region_of(const LabelScheme& scheme, const std::string& name) {
  const Region* const region = find_region(scheme.regions, name);
  if (region == nullptr) throw InputError("its target '{}' is not among its labels", name);
  return *region;
}

Task parse_task(const OrderedJson& json) {
  Task task{{.anatomy = parse_anatomy(json.at("anatomy").get<std::string>())}};
  std::vector<Channel>& channels = task.preprocessing.channels;
  for (const OrderedJson& stored : json.at("channels")) {
    Channel& channel = channels.emplace_back(
        Channel{stored.at("name"), parse_normalisation(stored.at("normalisation").get<std::string>())});
    if (channel.normalisation == Normalisation::kFixed)
      channel.window = {stored.at("low"), stored.at("high"), stored.at("mean"), stored.at("deviation")};
    if (!(channel.window.deviation > 0 && channel.window.low <= channel.window.high))
      throw InputError("its channel '{}' has no usable normalisation", channel.name);
  }
  task.preprocessing.takes_subsets = json.value("takes_subsets", false);
  if (channels.empty()) throw InputError("it takes no channel");
  const std::vector<NamedValues> labels = json.at("labels");
  task.scheme = json.value("tumour_labels", true) ? tumour_scheme(labels) : named_scheme(labels);
  for (const OrderedJson& target : json.at("targets"))
    task.targets.push_back(region_of(task.scheme, target.at("name")));
  return task;
}

void parse_format_2(const OrderedJson& json, ModelSpec& spec) {
  spec.task = parse_task(json.at("task"));
  spec.has_explicit_scheme = json.at("explicit_labels");
  spec.least_peak_logit = json.value("least_peak_logit", 0.0F);
  spec.data_channels = json.value("data_channels", spec.task.preprocessing.channel_names());
  spec.is_sided = json.value("sided", false);
  spec.smallest_lesion_mm3 = json.at("smallest_lesion_mm3");
  for (const std::string hash : json.at("seen")) spec.seen.insert(std::strtoull(hash.c_str(), nullptr, 16));
}

void parse_format_1(const OrderedJson& json, ModelSpec& spec) {
  const std::vector<std::string> modalities = parse_channels(join(json.at("modalities"), ","));
  spec.task = {{channels_named(modalities, Normalisation::kWithRim)},
               parse_labels(json.at("labels").get<std::string>())};
  for (const std::string region : json.at("regions"))
    spec.task.targets.push_back(region_of(spec.task.scheme, region));
  spec.seen_cases = json.at("seen_cases").get<std::set<std::string>>();
  spec.seen_patients = json.at("seen_patients").get<std::set<std::string>>();
}

ModelSpec parse_spec(const OrderedJson& json) {
  ModelSpec spec{&find_architecture(json.at("net").get<std::string>()), parse_plan(json)};
  spec.input_scale = json.at("input_scale");
  spec.takes_grade = json.at("takes_grade");
  if (const auto& grade = json.at("only_grade"); !grade.is_null()) {
    const std::optional<Grade> known = find_grade(grade.get<std::string>());
    if (!known) throw InputError("{} is not a grade", grade.dump());
    spec.only_grade = *known;
  }
  spec.knows_flips = json.at("knows_flips");
  json.contains("task") ? parse_format_2(json, spec) : parse_format_1(json, spec);
  spec.task.preprocessing.spacing = json.at("spacing").get<Spacing>();
  const bool takes_patches = spec.architecture->input == InputForm::kPatches;
  spec.task.preprocessing.upsamples_thick_slices = takes_patches;
  if (takes_patches && spec.plan.patch.depth < 2) throw InputError("its 3D network has no patch");
  return spec;
}

}  // namespace

std::array<bool, 3> ModelSpec::mirrors() const {
  // A tumour's slices, in all three planes, have no one way up.
  const bool any_way = task.scheme.is_tumour && architecture->input == InputForm::kSliceCrops;
  return {!is_sided, any_way, any_way};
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
  OrderedJson json({{"net", spec.architecture->name},
                    {"resnet_variant", name_of(spec.plan.variant)},
                    {"input_scale", spec.input_scale},
                    {"task", describe(spec.task)},
                    {"data_channels", spec.data_channels},
                    {"explicit_labels", spec.has_explicit_scheme},
                    {"spacing", spec.task.preprocessing.spacing.value()},
                    {"takes_grade", spec.takes_grade},
                    {"only_grade",
                     spec.only_grade == Grade::kUnknown ? OrderedJson() : OrderedJson(name(spec.only_grade))},
                    {"knows_flips", spec.knows_flips},
                    {"sided", spec.is_sided},
                    {"smallest_lesion_mm3", spec.smallest_lesion_mm3},
                    {"least_peak_logit", spec.least_peak_logit},
                    {"seen", seen}});
  if (spec.architecture->input == InputForm::kPatches) json["plan"] = describe(spec.plan);
  return json_text(json);
}

std::optional<NetworkPlan> plan_from_json(const std::string& description) {
  const auto json = OrderedJson::parse(description, nullptr, false);
  try {
    return json.contains("plan") ? std::optional(parse_plan(json)) : std::nullopt;
  } catch (const OrderedJson::exception& error) {
    throw InputError("a network's plan is not as Gyrus writes it: {}", error.what());
  }
}

void write_model(const Path& path, const Model& model) {
  write_model_file(path, {describe_as_json(model.spec), model.arrays});
}

Model read_model(const Path& path) {
  ModelFile file = read_any_model_file(path);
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
