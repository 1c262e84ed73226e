#include "diagnostics/step_check.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "kernels/open_device.h"
#include "tests/kernels/support/device_checks.h"
#include "tests/kernels/support/host_device.h"
#include "tests/support/files.h"

// The comparison of a whole step, on a pretended GPU with one fault at a time.
namespace gyrus::testing {
namespace {

struct Fault {
  std::string_view op{};
  std::function<void(const Call&, const Kernel&)> run{};  // in place of that op's kernel
  bool loses_replays = false;
};

class FaultyGpu : public HostDevice {
 public:
  explicit FaultyGpu(Fault fault) : fault_(std::move(fault)) {}

  bool is_gpu() const override { return true; }
  Kernel prepare(const Call& call) override {
    Kernel kernel = HostDevice::prepare(call);
    if (call.op == fault_.op) kernel.run = [this, kernel](const Call& bound) { fault_.run(bound, kernel); };
    return kernel;
  }
  std::function<void()> sequence(std::vector<Launch> launches) override {
    return [this, run = HostDevice::sequence(std::move(launches)), runs = 0]() mutable {
      if (++runs == 1 || !fault_.loses_replays) run();
    };
  }

 private:
  Fault fault_;
};

Compute gpu_with(const Fault& fault) { return {std::unique_ptr<Device>(new FaultyGpu(fault))}; }

Fault scaling(std::string_view op, int output, float factor) {
  return {op, [=](const Call& call, const Kernel& kernel) {
            kernel.run(call);
            const Operand& result = call.outputs[output];
            for (float& value : std::span(result.as<float>(), result.shape.size())) value *= factor;
          }};
}
Fault skipping(std::string_view op) {
  return {op, [](const Call&, const Kernel&) {}};
}

TEST(StepCheck, NamesWhatIsWrong) {
  const std::pair<Fault, std::string> faults[] = {
      {scaling(op::ConvWeightGradient::kName, 0, 1.3F), "/weights"},
      {scaling(op::NormGradient::kName, op::NormGradient::kDbeta, 0), "/beta"},
      {scaling(op::PixelLoss::kName, 0, NAN), "the loss"},
      {skipping(op::NormTrack::kName), "the change of"},
      {skipping(op::Adam::kName), "Adam's update"},
      {{.loses_replays = true}, ""}};
  for (const auto& [fault, result] : faults) {
    const StepAgreement agreement = compare_step_with_cpu(shrunk("compact", 64), gpu_with(fault));
    EXPECT_FALSE(agreement.passed()) << fault.op;
    EXPECT_TRUE(agreement.result.contains(result)) << agreement.text();
  }
}

TEST(StepCheck, PassesASoundUNetInBf16AndFailsAFaultyOne) {
  Compute sound = gpu_with({});
  sound.precision = DType::kBF16;
  const StepAgreement agreement = compare_step_with_cpu(find_workload("unet3d"), sound);
  EXPECT_TRUE(agreement.passed()) << agreement.text();
  EXPECT_FALSE(compare_step_with_cpu(find_workload("unet3d"),
                                     gpu_with(scaling(op::ConvWeightGradient::kName, 0, 1.3F)))
                   .passed());
}

TEST(StepCheck, KeepsOnlyAPass) {
  const ScratchFolder folder;
  setenv("XDG_CACHE_HOME", folder.path().c_str(), 1);
  const Fault throws{op::Adam::kName, [](const Call&, const Kernel&) { throw Error("no launch"); }};
  EXPECT_THROW(require_step_matches_cpu("compact", gpu_with(skipping(op::Adam::kName))), UnfitDevice);
  EXPECT_THROW(require_step_matches_cpu("compact", gpu_with(throws)), UnfitDevice);

  const Compute sound = gpu_with({});
  require_step_matches_cpu("compact", sound);
  EXPECT_TRUE(sound.device->settings().autotune);
  EXPECT_NO_THROW(require_step_matches_cpu("compact", gpu_with(throws))) << "the step ran again";
  Compute unfused = gpu_with(throws);
  unfused.fusion = Fusion::kOff;
  EXPECT_THROW(require_step_matches_cpu("compact", unfused), UnfitDevice);
  unsetenv("XDG_CACHE_HOME");
}

}  // namespace
}  // namespace gyrus::testing
