#include "eval/prediction/onnx_metadata.h"

#include <algorithm>

#include "base/json_file.h"
#include "data/label_json.h"
#include "eval/prediction/confidence.h"
#include "eval/prediction/label_decision.h"
#include "eval/prediction/logit_mean.h"
#include "eval/prediction/slice_windows.h"
#include "models/onnx/translation.h"

// Lists of sizes are in the order x, y, z of RAS axes, or column, row in a slice: the reverse of a tensor's.
namespace gyrus {
namespace {

constexpr int kMetadataFormat = 1;

OrderedJson describe_preprocessing(const ModelSpec& spec) {
  const auto stored = OrderedJson::parse(describe_as_json(spec));
  return {{"anatomy", stored["task"]["anatomy"]},
          {"channels", stored["task"]["channels"]},
          {"takes_subsets", stored["task"]["takes_subsets"]},
          {"only_grade", stored["only_grade"]},
          {"axes", "RAS"},
          {"spacing", stored["spacing"]},
          {"upsamples_thick_slices", spec.task.preprocessing.upsamples_thick_slices},
          {"zscore_step", kVoxelUnit}};
}

// Each of the adjacent slices has these channels, times `scale`, and then the grade's if the model takes
// that.
OrderedJson describe_input(const Network& network) {
  const op::CropImages& form = network.image_form();
  const std::vector<std::string> names = network.spec().task.preprocessing.channel_names();
  auto channels = OrderedJson::array();
  for (int i = 0; i < form.channels; ++i) channels.push_back(names[i % names.size()]);
  const op::PerAxis<1> multiple = onnx::size_multiple(network);
  return {{"slices", form.slices},
          {"channels", channels},
          {"scale", form.scale},
          {"grade", form.tagged ? OrderedJson{{"HGG", 1}, {"LGG", 0}} : OrderedJson()},
          {"size_multiple", {multiple.w, multiple.h, multiple.d}}};
}

OrderedJson describe_output(const Network& network) {
  std::vector<std::string> channels = names_of(network.outputs());
  const bool is_softmax = network.spec().task.is_exclusive();
  if (is_softmax) channels[0] = "background";
  return {{"channels", channels},
          {"activation", is_softmax ? "softmax" : "sigmoid"},
          {"cell", network.architecture().cell},
          {"outside_logit", Logits::kBackground}};
}

// How a scan is cut into the network's images.
OrderedJson describe_tiling(const Network& network) {
  const Architecture& architecture = network.architecture();
  if (architecture.input == InputForm::kPatches) {
    const CropSize& patch = network.spec().plan.patch;
    return {{"form", "patches"},
            {"patch", {patch.width, patch.height, patch.depth}},
            {"mirrors_x", network.spec().mirrors()[0]}};
  }
  if (architecture.input == InputForm::kResizedSlices) {
    const Framing& frame = architecture.frame;
    return {{"form", "resized-slices"},
            {"planes", {"axial"}},
            {"frame", {frame.width, frame.height}},
            {"box", {frame.box_width, frame.box_height}}};
  }
  return {{"form", "slice-crops"},
          {"planes", {"axial", "coronal", "sagittal"}},
          {"margin", kWindowMargin},
          {"pixels_per_plan", kPixelsPerPlan}};
}

// The regions are in the order in which LabelDecision takes them, and the classes in that in which it prefers
// them.
OrderedJson describe_labels(const Network& network) {
  const Task& task = network.spec().task;
  const std::vector<Region> targets = task.visible_targets();
  const bool takes_contrast = std::ranges::contains(task.preprocessing.channels, "t1ce", &Channel::name);
  const LabelDecision decision(targets, 0);
  auto regions = OrderedJson::array(), classes = OrderedJson::array();
  for (const int index : decision.order()) {
    regions.push_back({{"name", targets[index].name()},
                       {"output", network.output_of(targets[index])},
                       {"needs", takes_contrast && index > 0 ? OrderedJson("t1ce") : OrderedJson()}});
  }
  for (const std::uint8_t label : foreground().classes()) {
    std::vector<std::string> holders;
    for (const Region& target : targets) {
      if (target.has(label)) holders.push_back(target.name());
    }
    const OrderedJson entry{{"value", task.scheme.encode(label)}, {"regions", holders}};
    // Of the classes that lie in the same regions, only the first is ever predicted.
    const bool is_new =
        std::ranges::none_of(classes, [&](auto& it) { return it["regions"] == entry["regions"]; });
    if (!holders.empty() && label != kAnyForeground && is_new) classes.push_back(entry);
  }
  return {{"names", task.scheme.labels}, {"regions", regions}, {"classes", classes}};
}

OrderedJson describe_postprocessing(const Network& network) {
  const ModelSpec& spec = network.spec();
  return {{"peak_output", network.output_of(spec.task.targets[0])},
          {"least_peak_logit", spec.least_peak_logit},
          {"largest_doubtful_ml", kLargestDoubtfulMl},
          {"smallest_lesion_mm3", spec.smallest_lesion_mm3}};
}

}  // namespace

onnx::Metadata onnx_metadata(const Network& network) {
  return {{"format", std::to_string(kMetadataFormat)},
          {"preprocessing", json_text(describe_preprocessing(network.spec()))},
          {"input", json_text(describe_input(network))},
          {"tiling", json_text(describe_tiling(network))},
          {"output", json_text(describe_output(network))},
          {"labels", json_text(describe_labels(network))},
          {"postprocessing", json_text(describe_postprocessing(network))}};
}

}  // namespace gyrus
