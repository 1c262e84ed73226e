#include <gtest/gtest.h>

#include <algorithm>

#include "kernels/cuda/device/fork_join.h"
#include "tests/kernels/support/device_checks.h"
#include "tests/kernels/support/host_device.h"

// The memory plan and the CUDA back end's forks and joins, on a side stream that is as late as it may be.
namespace gyrus::testing {
namespace {

using Extents = std::vector<std::span<std::byte>>;

Extents extents(const std::vector<Operand>& operands) {
  Extents result;
  for (const Operand& operand : operands) {
    if (operand) result.push_back(extent_of(operand));
  }
  return result;
}

bool writes_where_other_works(const Launch& writer, const Launch& other) {
  const auto with_workspace = [](Extents result, const Launch& launch) {
    result.emplace_back(static_cast<std::byte*>(launch.call.workspace), launch.kernel.workspace_bytes);
    return result;
  };
  const Extents written = with_workspace(extents(writer.call.outputs), writer);
  const auto overlap = [](std::span<std::byte> a, std::span<std::byte> b) {
    return std::max(a.data(), b.data()) < std::min(a.data() + a.size(), b.data() + b.size());
  };
  return std::ranges::find_first_of(written, with_workspace(extents(other.call.operands()), other),
                                    overlap) != written.end();
}

// The CPU with weight gradients on a side stream, which runs nothing until it is joined.
class LateDevice : public HostDevice {
 public:
  bool obeys_joins = true;
  int overtakings = 0, races = 0;  // by main launches, of waiting side launches

  Kernel prepare(const Call& call) override {
    Kernel kernel = HostDevice::prepare(call);
    if (call.op == op::ConvWeightGradient::kName || call.op == op::LinearWeightGradient::kName)
      kernel.stream = Stream::kSide;
    return kernel;
  }
  std::function<void()> sequence(std::vector<Launch> launches) override {
    for (Launch& launch : launches) launch.joins = launch.joins && obeys_joins;
    return [this, launches] { cuda::enqueue(launches, *this); };
  }

  void fork() {}
  void join() {
    for (const Launch* launch : waiting_) launch->kernel.run(launch->call);
    waiting_.clear();
  }
  void start(const Launch& launch) {
    if (launch.kernel.stream == Stream::kSide) return waiting_.push_back(&launch);
    for (const Launch* side : waiting_) {
      ++overtakings;
      if (writes_where_other_works(launch, *side) || writes_where_other_works(*side, launch)) ++races;
    }
    launch.kernel.run(launch.call);
  }

 private:
  std::vector<const Launch*> waiting_;
};

Arrays weights_after_two_steps(const Workload& workload, Device& device, Fusion fusion) {
  WorkloadRun run(workload, device, DType::kF32, 2, fusion);
  run.fill();
  run.step().run();
  run.step().run();
  return run.step().store().save();
}

TEST(SideStream, OpCasesDoNotDependOnWhenItRuns) {
  HostDevice prompt;
  LateDevice late;
  for (const OpCase& op_case : op_cases()) {
    for (const Fusion fusion : {Fusion::kOn, Fusion::kOff}) {
      EXPECT_EQ(relative_error(CaseRun(op_case, late, DType::kF32, fusion).run(),
                               CaseRun(op_case, prompt, DType::kF32, fusion).run()),
                0)
          << op_case.name;
    }
  }
  EXPECT_GT(late.overtakings, 0);
  EXPECT_EQ(late.races, 0);
}

TEST(SideStream, TrainingDoesNotDependOnWhenItRuns) {
  for (const Workload& workload : {shrunk("multiscale", 16), shrunk("compact", 16), shrunk("deepscan", 4)}) {
    for (const Fusion fusion : {Fusion::kOn, Fusion::kOff}) {
      HostDevice prompt;
      LateDevice late;
      EXPECT_TRUE(weights_after_two_steps(workload, late, fusion) ==
                  weights_after_two_steps(workload, prompt, fusion))
          << workload.name;
      EXPECT_GT(late.overtakings, 0) << workload.name;
      EXPECT_EQ(late.races, 0) << workload.name;
    }
  }
}

TEST(SideStream, MissingJoinsWouldBeSeen) {
  HostDevice prompt;
  LateDevice late;
  late.obeys_joins = false;
  const Workload workload = shrunk("compact", 16);
  EXPECT_FALSE(weights_after_two_steps(workload, late, Fusion::kOn) ==
               weights_after_two_steps(workload, prompt, Fusion::kOn));
  EXPECT_GT(late.races, 0);
}

}  // namespace
}  // namespace gyrus::testing
