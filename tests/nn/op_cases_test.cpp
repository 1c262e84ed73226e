#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "diagnostics/checks/op_case.h"
#include "kernels/cpu/cpu_device.h"

namespace gyrus {
namespace {

std::vector<std::vector<float>> results(const OpCase& op_case, Fusion fusion) {
  const auto device = cpu::open_device();
  return CaseRun(op_case, *device, DType::kF32, fusion).run();
}

TEST(OpCases, FusedEqualsUnfused) {
  for (const OpCase& op_case : op_cases()) {
    EXPECT_LT(relative_error(results(op_case, Fusion::kOn), results(op_case, Fusion::kOff)), 1e-5)
        << op_case.name;
  }
}

TEST(OpCases, FusionPatternsTakeFewerKernels) {
  const auto device = cpu::open_device();
  for (const OpCase& op_case : op_cases()) {
    if (!op_case.name.starts_with("fused_") || op_case.name.starts_with("fused_dense")) continue;
    EXPECT_LT(CaseRun(op_case, *device, DType::kF32, Fusion::kOn).program().steps().size(),
              CaseRun(op_case, *device, DType::kF32, Fusion::kOff).program().steps().size())
        << op_case.name;
  }
}

// Central differences at a seeded sample of each variable's elements.
void expect_gradients(const OpCase& op_case, Device& device) {
  constexpr float kStep = CaseRun::kGap / 4;
  CaseRun run(op_case, device, DType::kF32, Fusion::kOff);
  const auto all = run.run();
  Random random(1);
  for (std::size_t index = 0; index < run.variables().size(); ++index) {
    std::vector<float>& values = run.variables()[index].values;
    const std::vector<float>& gradient = all[all.size() - run.variables().size() + index];
    std::vector<float> analytic, numeric;
    for (int sample = 0; sample < 48; ++sample) {
      const auto i = static_cast<std::size_t>(random.below(std::ssize(values)));
      const float original = values[i];
      values[i] = original + kStep;
      const double above = run.objective();
      values[i] = original - kStep;
      const double below = run.objective();
      values[i] = original;
      analytic.push_back(gradient[i]);
      numeric.push_back(static_cast<float>((above - below) / (2 * kStep)));
    }
    EXPECT_LT(relative_error(analytic, numeric), 5e-3) << op_case.name << ", variable " << index;
  }
}

TEST(OpCases, GradientsMatchFiniteDifferences) {
  const auto device = cpu::open_device();
  int checked = 0;
  for (const OpCase& op_case : op_cases()) {
    // The fusion patterns have kinks inside; they are held to their unfused parts instead.
    const std::string& name = op_case.name;
    if (name.starts_with("fused_") || name.starts_with("adam") || name == "batch") continue;
    expect_gradients(op_case, *device);
    ++checked;
  }
  EXPECT_GT(checked, 50);
}

TEST(OpCases, CoverEveryOp) {
  const auto device = cpu::open_device();
  std::set<std::string_view> covered;
  for (const OpCase& op_case : op_cases()) {
    for (const Fusion fusion : {Fusion::kOn, Fusion::kOff}) {
      for (const DType precision : {DType::kF32, DType::kBF16}) {
        CaseRun run(op_case, *device, precision, fusion);
        for (const Step& step : run.program().steps()) covered.insert(step.node->op);
      }
    }
  }
  ASSERT_FALSE(cpu::Kernels::all().empty());
  for (const auto& implementation : cpu::Kernels::all())
    EXPECT_TRUE(covered.contains(implementation.op)) << implementation.op;
}

TEST(OpCases, ComparisonFailsOnNaN) {
  const std::vector<float> good{1, 2}, bad{1, NAN};
  EXPECT_EQ(relative_error(good, good), 0);
  EXPECT_EQ(relative_error(bad, good), INFINITY);
  EXPECT_EQ(relative_error(bad, bad), INFINITY);
}

}  // namespace
}  // namespace gyrus
