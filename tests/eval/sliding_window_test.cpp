// Patches, the windows that join their logits, and the labels that those decide.
#include "eval/prediction/sliding_window.h"

#include <gtest/gtest.h>

#include "base/random.h"
#include "diagnostics/checks/op_case.h"
#include "eval/prediction/label_decision.h"
#include "kernels/cpu/cpu_device.h"

namespace gyrus::testing {
namespace {

Scan random_scan(const Index3& size, int channels, const LabelScheme& scheme) {
  Random random(size[0]);
  std::vector<std::int16_t> voxels(Grid{size}.voxel_count() * channels);
  for (auto& voxel : voxels) voxel = static_cast<std::int16_t>(random.below(8000) - 4000);
  std::vector<std::uint8_t> labels(voxels.size() / channels);
  for (auto& label : labels) label = scheme.decode(random.below(4)).value() | kInside;
  return {.size = size, .spacing = {1, 1, 1}, .channels = channels, .voxels = voxels, .labels = labels};
}

// A 3D network whose logits are its input.
const Architecture kIdentity{.name = "identity",
                             .build = [](ParameterList&, const NetworkShape&) -> Forward {
                               return [](Tensor patches) { return NetworkOutput{patches}; };
                             },
                             .input = InputForm::kPatches};

ModelSpec identity_for(const LabelScheme& scheme) {
  return {&kIdentity,
          {.patch = {.height = 6, .width = 8, .depth = 4}},
          {{channels_named({"a", "b", "c"})}, scheme, scheme.regions}};
}

TEST(SlidingWindow, GivesEveryVoxelItsOwnLogits) {
  const auto device = cpu::open_device();
  const LabelScheme scheme = parse_labels("one=1,two=2,unlabelled=3");
  const Network network(identity_for(scheme));
  const ParameterStore store(network.parameters(), *device, DType::kF32);
  for (const Index3& size : {Index3{8, 6, 4}, {3, 5, 1}, {21, 7, 13}, {9, 30, 3}}) {
    const Scan scan = random_scan(size, 3, scheme);
    std::vector<float> expected;
    for (std::size_t i = 0; i < scan.voxels.size(); i += 3) {
      for (const int c : {1, 2}) expected.push_back((scan.voxels[i + c] - scan.voxels[i]) * kVoxelUnit);
    }
    for (const bool mirrors : {false, true}) {
      SlidingWindow windows(network, store, Fusion::kOn, std::ssize(scan.labels), mirrors);
      EXPECT_LT(relative_error(windows(scan, Grade::kUnknown).values, expected), 1e-6) << size[0];
    }
  }
}

TEST(SlidingWindow, TrustsTheMiddleOfAWindowMost) {
  const WindowAxis axis(48, 32);
  ASSERT_EQ(axis.starts, (std::vector{0, 16}));
  EXPECT_GT(axis.weights[0][16], 0.99);  // its middle, and the other's edge
  EXPECT_NEAR(axis.weights[0][23], axis.weights[1][8], 1e-6);
}

// With the labels as the image, a warped patch and its targets must still agree.
TEST(Patches, MoveTheirImagesAndTargetsAlike) {
  const auto device = cpu::open_device();
  const LabelScheme scheme = parse_labels("one=1,two=2,ignore=3");
  const Network network(identity_for(scheme));
  Scan scan = random_scan({12, 11, 10}, 3, scheme);
  std::vector<std::int16_t> one_hot(scan.voxels.size());
  for (std::size_t i = 0; i < scan.labels.size(); ++i)
    one_hot[3 * i + scheme.encode(scan.labels[i])] = 1 / kVoxelUnit;
  scan.voxels = one_hot;
  const std::vector<Example> examples{{scan, Grade::kUnknown}};
  const CropSize patch = network.spec().plan.patch;
  const ResidentScans resident(*device, examples);
  const Sampler sampler(
      *device, share_batch(random_patches(examples, patch, 0), 8, examples, false),
      {.mirrors = {true, true, true}, .warp_share = 1, .rotation = 0.5F, .zoom = 0.2F, .tilt = 0.5F}, 0);
  Graph graph(Mode::kInference, DType::kF32);
  const Tensor crops = sampler.draw(graph.input(vector_shape(sizeof(op::StepState)), DType::kU8)).crops;
  const VolumeTensors volumes = resident.tensors(graph);
  const Tensor images = Graph::expose(crop_images(crops, volumes, patch, network.image_form()));
  const Tensor targets = Graph::expose(crop_targets(crops, volumes, patch, 3, network.target_form()));
  Program program(graph, *device);
  program.run();
  const std::vector<float> seen = program.read(images), wanted = program.read(targets);
  int fractions = 0;
  for (std::size_t i = 0; i < seen.size(); i += 3) {
    if (wanted[i] < 0) continue;  // off the scan
    ASSERT_NEAR(wanted[i] + wanted[i + 1] + wanted[i + 2], 1, 1e-5);
    for (const int c : {1, 2}) ASSERT_NEAR(wanted[i + c], seen[i + c], 1e-5);
    fractions += wanted[i + 1] > 0.1 && wanted[i + 1] < 0.9 ? 1 : 0;
  }
  EXPECT_GT(fractions, 8 * patch.pixels() / 4);
}

int decided(const std::string& labels, const std::vector<float>& logits) {
  const LabelScheme scheme = parse_labels(labels);
  LabelDecision decision(scheme.regions, 1);
  for (const int target : decision.order()) decision.add(&logits[target]);
  return scheme.encode(decision.take_labels()[0]);
}

TEST(LabelDecision, FollowsHowTheRegionsOverlap) {
  EXPECT_EQ(decided("a=1,b=2,c=3", {1, 3, 2}), 2);
  EXPECT_EQ(decided("a=1,b=2,c=3", {-1, -3, -2}), 0);
  EXPECT_EQ(decided("inner=2,outer=1+2", {1, 5}), 2);
  EXPECT_EQ(decided("inner=2,outer=1+2", {5, -1}), 0);
  EXPECT_EQ(decided("a=1+3,b=2+3", {1, 1}), 3);
  EXPECT_EQ(decided("a=1+3,b=2+3", {-1, 1}), 2);
  EXPECT_EQ(decided("outer=1+2,inner=2,apart=3", {2, 1, 3}), 3);
  EXPECT_EQ(decided("glioma-2018", {1, 1, -1}), 1);
  EXPECT_EQ(decided("glioma-2018", {1, -1, 1}), 2);
  EXPECT_EQ(decided("glioma-2018", {1, 1, 1}), 4);
}

TEST(UNetPlans, FollowTheData) {
  const auto plan = find_architecture("unet3d").plan;
  const NetworkPlan small = plan({.size = {35, 50, 36}, .spacing = {1, 1, 1}});
  EXPECT_EQ(small.levels.size(), 4);
  EXPECT_EQ(small.levels.back().width, 128);
  Random random(0);
  for (int trial = 0; trial < 200; ++trial) {
    DataSummary data{.on_gpu = trial % 2 == 0};
    for (int a = 0; a < 3; ++a) {
      data.size[a] = 1 + static_cast<int>(random.below(400));
      data.spacing[a] = random.uniform(0.3F, 6);
    }
    const NetworkPlan planned = plan(data);
    const op::PerAxis<1> multiple = UNetConfig{1, 1, planned.levels}.size_multiple();
    const CropSize& patch = planned.patch;
    ASSERT_EQ(patch.depth % multiple.d + patch.height % multiple.h + patch.width % multiple.w, 0) << trial;
    ASSERT_LE(patch.pixels(), 128 * 128 * 128) << trial;
  }
}

}  // namespace
}  // namespace gyrus::testing
