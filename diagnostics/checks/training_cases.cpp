// The cases of losses, the optimiser, batch assembly and the gathering of logits.
#include "base/voxel_encoding.h"
#include "diagnostics/checks/op_case.h"
#include "nn/batch_ops.h"
#include "nn/logit_ops.h"
#include "nn/ops.h"

namespace gyrus {
namespace {

using Cases = std::vector<OpCase>;

Tensor targets_for(CaseRun& run, Tensor logits) {
  return run.constant(logits.shape(), DType::kF32, [](Random& random) {
    constexpr float kTargets[] = {-1, 0, 0, 1, 1, 0.25F};
    return kTargets[random.below(6)];
  });
}

void add_losses(Cases& cases) {
  for (const float dice_weight : {0.0F, 1.0F}) {
    cases.push_back({dice_weight > 0 ? "loss_bce_dice" : "loss_bce", [=](CaseRun& run) {
                       const Tensor logits = run.variable({2, 5, 7, 3});
                       run.differentiate(pixel_loss(logits, targets_for(run, logits), {dice_weight}));
                     }});
  }
  cases.push_back({"loss_softmax", [](CaseRun& run) {
                     const Tensor logits = run.variable({5, 1, 1, 11});
                     const Tensor classes = run.constant({5, 1, 1, 1}, DType::kI32, [](Random& random) {
                       return static_cast<float>(random.below(11));
                     });
                     run.differentiate(softmax_loss(logits, classes));
                   }});
  cases.push_back({"loss_uncertainty", [](CaseRun& run) {
                     const Tensor logits = run.variable({2, 3, 5, 5}), flips = run.variable(logits.shape());
                     run.differentiate(uncertainty_loss(logits, flips, targets_for(run, logits)));
                   }});
  const auto add_mil = [&](const std::string& name, Shape shape, op::MilLoss settings) {
    cases.push_back({"loss_mil_" + name, [=](CaseRun& run) {
                       const Tensor logits = slice_channels(run.variable(shape), shape.c - 1, 1);
                       float k = -5;  // -1, 3, 7, ...
                       const Tensor top_k = run.constant({shape.n, 1, 1, 1}, DType::kI32, [&](Random&) {
                         k += 4;
                         return k == 7 ? 0 : k;
                       });
                       run.differentiate(mil_loss(logits, top_k, settings));
                     }});
  };
  add_mil("pooled", {5, 13, 11, 1}, {.pool = 3});
  add_mil("weighted", {5, 13, 11, 3}, {.weight = 0.5F});
}

void add_adam(Cases& cases) {
  for (const int step : {1, 7}) {
    cases.push_back({fmt::format("adam_step{}", step), [=](CaseRun& run) {
                       const Shape flat{5, 1, 1, 64};
                       Graph& graph = run.graph();
                       const Tensor state = run.bytes(std::vector<op::StepState>{{step, 4, 12, 0.5F}});
                       graph.record(op::Advance{}, {run.state(vector_shape(1), 0, 1)}, {state});
                       const std::vector outputs{run.state(flat, -1, 1), run.state(flat, -1, 1),
                                                 run.state(flat, 0, 1),
                                                 graph.tensor(flat, graph.precision())};
                       graph.record(op::Adam{}, {state, run.variable(flat)}, outputs);
                       for (const Tensor output : outputs) run.compare(output);
                     }});
  }
}

op::VolumeEntry random_volume(CaseRun& run, op::VolumeEntry volume, bool on_host, Random& random) {
  constexpr int kKinds[] = {kUnlabelled, kInside | kAnyForeground, 0, kInside, kInside | 1, kInside | 2,
                            kInside | 3};
  std::vector<std::uint8_t> labels(volume.size[0] * volume.size[1] * volume.size[2]);
  for (auto& label : labels) label = static_cast<std::uint8_t>(kKinds[random.below(7)]);
  std::vector<std::int16_t> voxels(labels.size() * volume.channels);
  for (auto& voxel : voxels) voxel = static_cast<std::int16_t>(random.below(8000) - 4000);
  volume.voxels = run.copy(voxels, on_host);
  volume.labels = run.copy(labels, on_host);
  return volume;
}

template <bool kOnHost>
void record_batch(CaseRun& run, int channels) {
  Random random(3);
  const std::vector entries{
      random_volume(run, {.size = {9, 8, 7}, .channels = channels, .tag = 0}, kOnHost, random),
      random_volume(run, {.size = {6, 7, 10}, .channels = channels, .tag = 1}, kOnHost, random)};
  std::vector<op::Anchor> anchors(7);
  for (int i = 0; i < 7; ++i) anchors[i] = {i % 2, i % 3, i % 6, {3, 4}, {-1, 0.5F}, {0.9F, 1.2F}, i - 1};

  anchors[3].absent = 0b10;

  const op::Augmentation most{.mirrors = {true, true, true},
                              .warp_share = 0.8F,
                              .rotation = 0.3F,
                              .zoom = 0.1F,
                              .jitter = 1,
                              .gain = 0.1F,
                              .shift = 0.1F,
                              .tilt = 0.2F,
                              .drop_share = 0.4F,
                              .channels = channels,
                              .keeps_one_of = 0b101};
  const op::DrawCrops draw{5, {{0, 2, 3}, {2, 5, 2}}, most};
  const Tensor anchor_bytes = run.bytes(anchors);
  const DrawnCrops drawn = draw_crops(anchor_bytes, run.bytes(std::vector<op::StepState>{{11}}), draw);
  const VolumeTensors volumes{run.bytes(entries, kOnHost), kOnHost};
  run.compare(drawn.top_k);
  run.compare(drawn.slice_labels);
  const auto compare_images = [&](const CropSize& size, op::CropImages form) {
    form.stored_channels = channels;
    run.compare(crop_images(drawn.crops, volumes, size, form));
  };
  compare_images({8, 6}, {.slices = 5, .channels = channels, .tagged = true});
  compare_images({7, 5}, {.slices = 5, .channels = channels});
  compare_images({8, 6}, {.channels = channels + 1, .scale = 50});
  compare_images({5, 6, 4}, {.channels = channels});

  op::CropTargets form{
      .never_known = 0b100, .needs_class = 0b10, .needs_input = 0b1, .input = 1, .is_inside_only = true};
  for (const int label : {1, 2, 3}) form.channels_of[kInside | label] = label;
  run.compare(crop_targets(drawn.crops, volumes, {8, 6}, 3, form));
  form.cell = 2;
  run.compare(crop_targets(drawn.crops, volumes, {8, 6}, 2, form));
  form.cell = 1;
  form.is_exclusive = true;
  run.compare(crop_targets(drawn.crops, volumes, {5, 6, 4}, 4, form));
}

// Three planes of a volume: a slice, another with its mirror image, and a crop that only fills the batch.
// With cells of one pixel the maps are larger than the slices, and with larger cells they are smaller.
void record_logits(CaseRun& run, int cell, bool with_flips) {
  Random random(4);
  const VolumeTensors volumes{
      run.bytes(std::vector{random_volume(run, {.size = {9, 8, 7}, .channels = 1}, false, random)})};
  const Shape flat{9 * 7, 1, 1, 8 * 2}, maps{4, 11 / cell, 9 / cell, 3};
  const LogitSumTensors sums{run.state(flat, 0, 0), run.state(flat, -1, 1),
                             with_flips ? run.state(flat, -1, 1) : Tensor()};
  const auto draw = [](Random& values) { return values.uniform(-3, 3); };
  for (int normal = 0; normal < 3; ++normal) {
    std::vector<op::Crop> crops;
    for (const int slice : {2, 6, 6, -1}) crops.emplace_back(op::Anchor{0, normal, slice, {4, 3}, {0, -1}});
    crops[2].turn[0][0] = -1;
    const Tensor crop_bytes = run.graph().external(run.copy(crops), {4, 1, 1, sizeof(op::Crop)}, DType::kU8);
    const Tensor logits = run.constant(maps, run.graph().precision(), draw);
    add_logits(sums, crop_bytes, volumes, logits, run.constant(maps, logits.type(), draw),
               {cell, 2, {2, 1}, !with_flips});
  }
  mean_logits(sums, -2);
  for (const Tensor sum : {sums.weights, sums.logits, sums.flips}) {
    if (sum) run.compare(sum);
  }
}

}  // namespace

std::vector<OpCase> training_cases() {
  Cases cases{{"batch", [](CaseRun& run) { record_batch<false>(run, 4); }},
              {"batch_of_six_channels", [](CaseRun& run) { record_batch<false>(run, 6); }},
              {"batch_from_host", [](CaseRun& run) { record_batch<true>(run, 4); }}};
  cases.push_back({"logits_by_voxel", [](CaseRun& run) { record_logits(run, 1, true); }});
  cases.push_back({"logits_by_cell", [](CaseRun& run) { record_logits(run, 3, false); }});
  add_losses(cases);
  add_adam(cases);
  return cases;
}

}  // namespace gyrus
