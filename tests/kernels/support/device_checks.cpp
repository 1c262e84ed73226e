#include "tests/kernels/support/device_checks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "diagnostics/checks/against_cpu.h"
#include "kernels/cpu/cpu_device.h"
#include "nn/ops.h"

namespace gyrus::testing {
namespace {

struct Trained {
  std::vector<float> losses;  // of the steps that were not skipped
  Arrays gradients;           // of the last step
};

Trained train(const Workload& workload, int batch, Device& device, DType precision, int steps, float rate) {
  WorkloadRun run(workload, device, precision, batch);
  run.fill(1);
  Adam& adam = run.step().adam();
  adam.set_schedule({.peak_rate = rate});
  std::vector<float> losses;
  for (int step = 0; std::ssize(losses) < steps; ++step) {
    run.step().run();
    const op::StepState state = adam.read_state();
    if (state.step != step + 1 || state.loss_scale.skipped_steps > 10) throw Error("step {} was lost", step);
    if (state.loss_scale.skips_this_step == 0) losses.push_back(state.losses[step]);
  }
  return {losses, adam.gradients()};
}

// Squared lengths of a gradient and of its error.
struct Lengths {
  double error = 0, expected = 0;

  double relative_error() const { return std::sqrt(error / expected); }
  void add(const Array& actual_array, const Array& expected_array) {
    for (std::size_t i = 0; i < expected_array.values.size(); ++i) {
      error += std::pow(actual_array.values[i] - expected_array.values[i], 2);
      expected += std::pow(expected_array.values[i], 2);
    }
  }
};

// The addend dies at the convolution, so the memory plan gives both the same place.
void record_overwritten_addend(CaseRun& run) {
  const Tensor x = run.variable({2, 7, 5, 16}), shortcut = x + x;
  const Tensor product = conv(x, run.variable({16, 3, 3, 16}), {.padding = 1});
  run.compare(x + relu(add_bias(product, run.fp32_variable(vector_shape(16))) + shortcut));
}

}  // namespace

void expect_cases_match_cpu(std::span<const OpCase> cases, Device& device, DType precision) {
  int left_out = 0;
  for (const OpCase& op_case : cases) {
    const Agreement agreement = compare_with_cpu(op_case, device, precision);
    EXPECT_LT(agreement.error, tolerance(precision)) << op_case.name;
    left_out += agreement.left_out;
  }
  EXPECT_LE(left_out, 2);  // one result of one case, fused and not, is known to cancel that far in bf16
}

const std::vector<OpCase>& edge_cases() {
  static const std::vector<OpCase> all = [] {
    std::vector<OpCase> cases{{"overwritten_addend", record_overwritten_addend}};
    for (const Shape shape : {Shape{1, 730, 731, 1}, Shape{1, 23, 25, 2048}, Shape{2, 3, 3, 1033},
                              Shape{1, 5, 3, 2056}, Shape{1, 1, 3, 268}}) {
      cases.push_back({"norm" + to_string(shape), [shape](CaseRun& run) {
                         const Tensor x = run.variable(shape),
                                      gamma = run.fp32_variable(vector_shape(shape.c));
                         const Tensor beta = run.fp32_variable(gamma.shape());
                         run.differentiate(normalise(x, batch_moments(x, 1e-3F), gamma, beta));
                       }});
    }
    return cases;
  }();
  return all;
}

bool have_equal_values(const Arrays& some, const Arrays& others) {
  return std::ranges::equal(some, others,
                            [](const auto& a, const auto& b) { return a.second.values == b.second.values; });
}

Workload shrunk(std::string_view name, int side) {
  Workload workload = find_workload(name);
  workload.height = workload.width = side;
  return workload;
}

void expect_gradients_match_cpu(const Workload& workload, int batch, Device& device, DType precision) {
  SCOPED_TRACE(workload.name);
  const Trained expected = train(workload, batch, *cpu::open_device(), DType::kF32, 1, 0);
  const Trained actual = train(workload, batch, device, precision, 1, 0);
  EXPECT_NEAR(actual.losses[0] / expected.losses[0], 1, tolerance(precision));

  // Rounding switches some ReLUs, and deep nets magnify that: on the host, bf16 moves the whole gradient by
  // up to 0.11 of its length and one parameter's by 0.65. A parameter that got no gradient is off by 1.
  const bool is_fp32 = precision == DType::kF32;
  Lengths whole;
  for (const auto& named : expected.gradients) whole.add(actual.gradients.at(named.first), named.second);
  EXPECT_LT(whole.relative_error(), is_fp32 ? 0.01 : 0.25);
  for (const auto& named : expected.gradients) {
    Lengths part{.expected = 1e-8 * whole.expected};  // some biases' true gradients are zero
    part.add(actual.gradients.at(named.first), named.second);
    EXPECT_LT(part.relative_error(), is_fp32 ? 0.1 : 0.9) << named.first;
  }
}

void expect_training_matches_cpu(const Workload& workload, int batch, Device& device, DType precision) {
  constexpr int kSteps = 5;
  constexpr float kRate = 1e-3F;
  const Trained expected = train(workload, batch, *cpu::open_device(), DType::kF32, kSteps, kRate);
  const Trained actual = train(workload, batch, device, precision, kSteps, kRate);
  // Each step is held to a share of its own progress, so that one which is lost or repeated shows.
  for (int step = 1; step < kSteps; ++step) {
    const float progress = expected.losses[step - 1] - expected.losses[step];
    EXPECT_NEAR(actual.losses[step], expected.losses[step], progress * (precision == DType::kF32 ? 0.1 : 0.5))
        << "step " << step;
  }
}

}  // namespace gyrus::testing
