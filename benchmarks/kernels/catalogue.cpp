#include "benchmarks/kernels/catalogue.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/voxel_encoding.h"
#include "benchmarks/kernels/ladders/ladders.h"
#include "benchmarks/kernels/ladders/rungs.h"
#include "diagnostics/profiling/step_costs.h"
#include "diagnostics/profiling/step_text.h"
#include "diagnostics/workloads.h"
#include "nn/batch_ops.h"
#include "nn/lowering.h"
#include "nn/ops.h"

namespace gyrus::benchmarks {
namespace {

using ScenePointer = std::shared_ptr<const Scene>;

ScenePointer scene_of(const Workload& workload, Device& device, DType precision, Fusion fusion) {
  const auto plan = [&workload, &device, precision, fusion] {
    const auto run =
        std::make_shared<WorkloadRun>(workload, device, precision, workload.batch_for(device), fusion);
    const auto fill = [run] {
      run->fill();
      run->run();
    };
    return Stage{run, &run->program(), fill};
  };
  return std::make_shared<Scene>(
      Scene{fmt::format("{}{}", workload.name, fusion == Fusion::kOn ? "" : "_unfused"), plan, precision});
}

ScenePointer scene_of(const OpCase& op_case, Device& device, DType precision, Fusion fusion,
                      bool is_ladder = false) {
  const auto plan = [op_case, &device, precision, fusion] {
    const auto run = std::make_shared<CaseRun>(op_case, device, precision, fusion);
    return Stage{run, &run->program(), [run] { run->run(); }};
  };
  return std::make_shared<Scene>(Scene{op_case.name, plan, precision, is_ladder});
}

// A batch for `compact` from a brain of full size, which no workload assembles.
void record_batch(CaseRun& run) {
  constexpr int kSide = 160, kVoxels = kSide * kSide * kSide, kBatch = 32, kCrop = 128, kModalities = 4;
  std::vector<op::Anchor> anchors(kSide);
  for (int i = 0; i < kSide; ++i) anchors[i] = {0, i % 3, i, {kSide / 2.0F, kSide / 2.0F}};
  const op::DrawCrops draw{
      0, {{0, kSide, kBatch}}, {.mirrors = {true}, .warp_share = 0.5F, .rotation = 0.26F}};
  const Tensor crops = draw_crops(run.bytes(anchors), run.bytes(std::vector<op::StepState>(1)), draw).crops;
  const op::VolumeEntry volume{run.copy(std::vector<std::int16_t>(kVoxels * kModalities, 1), false),
                               run.copy(std::vector<std::uint8_t>(kVoxels, kInside), false),
                               {kSide, kSide, kSide},
                               kModalities};
  const VolumeTensors volumes{run.bytes(std::vector{volume})};
  run.compare(crop_images(crops, volumes, {kCrop, kCrop},
                          {.slices = 5, .stored_channels = kModalities, .channels = kModalities}));
  run.compare(crop_targets(crops, volumes, {kCrop, kCrop}, 3, {}));
}

// A wide layer of ResNet-50 as prediction runs it.
void record_inference(CaseRun& run) {
  const Shape channels = vector_shape(256);
  const Tensor x = conv(run.variable({32, 11, 9, 256}), run.variable({256, 3, 3, 256}), {.padding = 1});
  const Tensor moments = recall_moments(run.state(channels, -1, 1), run.state(channels, 1, 2), 1e-5F);
  run.compare(relu(normalise(x, moments, run.state(channels, 1, 2), run.state(channels, -1, 1))));
}

// For each implementation, the costliest call that it accepts. The rungs count only on their own ladders.
std::vector<KernelBenchmark> benchmarks_in(const ScenePointer& scene) {
  const Stage stage = scene->plan();
  const std::span<const Step> steps = stage.program->steps();
  const auto weight = [&](std::size_t step) {
    const Cost cost = cost_of(*steps[step].node);
    return std::pair(cost.flops, cost.bytes);
  };
  std::map<std::pair<std::string, std::string>, std::size_t> costliest;
  std::set<CallText> seen;
  for (std::size_t step = scene->is_ladder ? steps.size() - 1 : 0; step < steps.size(); ++step) {
    const Node& node = *steps[step].node;
    if (!seen.insert(describe(node)).second) continue;
    for (const Kernel& kernel : stage.program->device().alternatives(to_call(node))) {
      const std::string name = implementation_of(kernel);
      if (ladders::is_rung(name) && !scene->is_ladder) continue;
      std::size_t& best = costliest.emplace(std::pair(node.op, name), step).first->second;
      if (weight(step) > weight(best)) best = step;
    }
  }
  std::vector<KernelBenchmark> found;
  found.reserve(costliest.size());
  for (const auto& entry : costliest)
    found.push_back({scene, entry.second, {entry.first.first, entry.first.second}});
  // In the order of the steps, so that one run of the graph brings each its data; and up each ladder.
  std::ranges::stable_sort(found, {}, [](const KernelBenchmark& benchmark) {
    return std::pair(benchmark.step, !ladders::is_rung(benchmark.kernel.name));
  });
  return found;
}

}  // namespace

std::string KernelBenchmark::name() const {
  return scene->is_ladder ? fmt::format("ladders/{}/{}", scene->name, kernel.name)
                          : fmt::format("kernels/{}/{}/{}", kernel.op, kernel.name, scene->name);
}

std::vector<KernelBenchmark> ladder_benchmarks(const Compute& compute) {
  std::vector<KernelBenchmark> all;
  Device& device = *compute.device;
  const auto add = [&](const OpCase& ladder, DType precision) {
    std::ranges::copy(benchmarks_in(scene_of(ladder, device, precision, Fusion::kOff, true)),
                      std::back_inserter(all));
  };
  // The sizes are those of the multi-scale net: its MIL map, its largest activation, its parameters, and
  // a 1x1 and a 3x3 layer of its first stage.
  const OpCase product = ladders::matrix_product_case(32 * 44 * 36, 256, 64);
  const OpCase convolution = ladders::convolution_case({32, 44, 36, 64}, 64);
  // A CPU's lower rungs are in fp32, and bf16 is one rung more for the products.
  for (const OpCase& ladder :
       {ladders::mil_loss_case({32, 44, 36, 1}, 10, 4), ladders::mil_loss_case({32, 256, 256, 1}, 1, 4),
        ladders::norm_statistics_case({32, 44, 36, 256}), ladders::adam_case(8'560'384), product,
        convolution})
    add(ladder, device.is_gpu() ? compute.precision : DType::kF32);
  if (device.is_gpu() || compute.precision == DType::kF32) return all;
  for (const OpCase& ladder : {product, convolution})
    add({ladder.name + "_bf16", ladder.record}, DType::kBF16);
  return all;
}

std::vector<KernelBenchmark> kernel_benchmarks(const Compute& compute) {
  Device& device = *compute.device;
  const DType precision = compute.precision;
  std::vector<KernelBenchmark> all;
  for (const Workload& workload : workloads())
    std::ranges::copy(benchmarks_in(scene_of(workload, device, precision, Fusion::kOn)),
                      std::back_inserter(all));

  std::vector<ScenePointer> others{
      scene_of({"batch", record_batch}, device, precision, Fusion::kOn),
      scene_of({"inference", record_inference, Mode::kInference}, device, precision, Fusion::kOn)};
  for (const Workload& workload : workloads())
    others.push_back(scene_of(workload, device, precision, Fusion::kOff));
  for (const Fusion fusion : {Fusion::kOn, Fusion::kOff}) {
    for (const OpCase& op_case : op_cases()) others.push_back(scene_of(op_case, device, precision, fusion));
  }
  if (!device.is_gpu()) {
    const DType other = precision == DType::kF32 ? DType::kBF16 : DType::kF32;
    for (const Workload& workload : workloads())
      others.push_back(scene_of(workload, device, other, Fusion::kOn));
  }
  for (const ScenePointer& scene : others) {
    const std::vector<KernelName> lacking = lacking_benchmarks(*compute.device, all);
    if (lacking.empty()) break;
    std::ranges::copy_if(benchmarks_in(scene), std::back_inserter(all), [&](const KernelBenchmark& found) {
      return std::ranges::contains(lacking, found.kernel);
    });
  }
  return all;
}

std::vector<KernelName> lacking_benchmarks(const Device& device,
                                           const std::vector<KernelBenchmark>& benchmarks) {
  std::vector<KernelName> lacking = device.kernels();
  std::erase_if(lacking, [](const KernelName& kernel) { return ladders::is_rung(kernel.name); });
  for (const KernelBenchmark& benchmark : benchmarks) std::erase(lacking, benchmark.kernel);
  return lacking;
}

}  // namespace gyrus::benchmarks
