// Training on scans that do not fit the GPU.
#include <gmock/gmock.h>

#include <algorithm>

#include "data/phantoms/phantom.h"
#include "diagnostics/checks/op_case.h"
#include "tests/kernels/support/host_device.h"
#include "tests/support/files.h"
#include "training/experiment.h"

namespace gyrus::testing {
namespace {

struct PretendGpu : HostDevice {
  bool is_gpu() const override { return true; }
  std::size_t free_bytes() const override { return free; }
  Kernel prepare(const Call& call) override {
    if (call.op == op::CropImages::kName) crops_on_host = call.as<op::CropImages>().on_host;
    return HostDevice::prepare(call);
  }

  std::size_t free = std::size_t{1} << 30;
  bool crops_on_host = false;  // in the latest plan
};

TEST(HostCrops, AreAnnouncedOnceAndTimed) {
  const ScratchFolder folder;
  write_phantoms(folder / "data", {.cases = 4, .size = {32, 36, 28}});
  const ExperimentOptions options{.data = {folder / "data"},
                                  .model = {.batch = 2, .crop = 16},
                                  .budget = {.minutes = 1e-6},
                                  .out = folder / "run"};
  const Compute compute{std::unique_ptr<Device>(std::make_unique<PretendGpu>())};
  auto& gpu = static_cast<PretendGpu&>(*compute.device);
  ProcessGroup group;
  const Experiment experiment(options, compute, group, {});
  const Trainer trainer(experiment.start, compute, experiment.recipe);

  for (const bool has_room : {true, false}) {
    if (!has_room) gpu.free = 3 * experiment.cohort.scans[0].bytes();  // enough for the trial's one scan
    ::testing::internal::CaptureStderr();
    experiment.measure_pace();
    EXPECT_EQ(gpu.crops_on_host, !has_room);
    trainer.pixel_stage(experiment.cohort.examples(experiment.cohort.folds[0].split.train));
    EXPECT_THAT(
        ::testing::internal::GetCapturedStderr(),
        ::testing::MatchesRegex(has_room ? "" : "warning: the 4 scans [^\n]* the host crops [^\n]*\n"));
  }
}

// The host takes a whole pixel at a time, and a GPU one of its layers.
TEST(HostCrops, HaveTheSameBitsAsTheDevices) {
  HostDevice device;
  const auto results = [&](const char* name) {
    return CaseRun(*std::ranges::find(op_cases(), name, &OpCase::name), device, DType::kF32, Fusion::kOn)
        .run();
  };
  EXPECT_EQ(results("batch_from_host"), results("batch"));
}

}  // namespace
}  // namespace gyrus::testing
