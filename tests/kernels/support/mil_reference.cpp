#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "diagnostics/profiling/references.h"
#include "nn/ops.h"
#include "nn/transfer.h"
#include "tests/kernels/support/device_checks.h"

namespace gyrus::testing {
namespace {

struct MilProblem {
  Shape shape;
  op::MilLoss settings;
  std::vector<float> logits, top_k;
};

struct MilAnswer {
  float loss = 0;
  std::vector<float> gradient;
};

MilAnswer by_sorting(MilProblem problem) {
  MilAnswer answer{.gradient = std::vector<float>(problem.logits.size())};
  std::vector<std::int32_t> top_k(problem.top_k.begin(), problem.top_k.end());
  const auto dense = [](DType type, Shape shape, void* data) {
    return Operand{type, shape, shape.c, 0, data};
  };
  run_reference({op::MilLoss::kName,
                 problem.settings,
                 {dense(DType::kF32, problem.shape, problem.logits.data()),
                  dense(DType::kI32, {problem.shape.n, 1, 1, 1}, top_k.data()), Operand()},
                 {dense(DType::kF32, vector_shape(1), &answer.loss),
                  dense(DType::kF32, problem.shape, answer.gradient.data())}});
  return answer;
}

MilAnswer on_device(const MilProblem& problem, Device& device, DType precision) {
  Graph graph(Mode::kTraining, precision);
  const Tensor logits = graph.input(problem.shape, precision);
  const Tensor top_k = graph.input({problem.shape.n, 1, 1, 1}, DType::kI32);
  const Loss loss = mil_loss(logits, top_k, problem.settings);
  const Tensor value = Graph::expose(loss.value), gradient = Graph::expose(loss.seeds[0].gradient);
  Program program(graph, device);
  program.write(logits, problem.logits);
  program.write(top_k, problem.top_k);
  program.write(gradient, std::vector<float>(problem.logits.size(), NAN));  // every element must be written
  program.run();
  return {program.read(value)[0], program.read(gradient)};
}

struct Distribution {
  std::string_view name;
  float (*draw)(Random&);
};

constexpr Distribution kDistributions[] = {
    {"normal", [](Random& random) { return 2 * random.normal(); }},
    {"ties", [](Random& random) { return std::array{-1.5F, -0.0F, 0.0F, 2.0F}[random.below(4)]; }},
    {"equal", [](Random&) { return -0.5F; }},
    {"extreme", [](Random& random) { return random.below(2) == 0 ? -100.0F : 100.0F; }},
    {"last bits", [](Random& random) { return 1 + static_cast<float>(random.below(600)) * 0x1p-23F; }},
    {"last bits of fp16", [](Random& random) { return 1 + static_cast<float>(random.below(24)) * 0x1p-10F; }},
};

void expect_agreement(int height, int width, op::MilLoss settings, Device& device, DType precision) {
  const int cells = (height / settings.pool) * (width / settings.pool);
  Random random(cells);
  MilProblem problem{.settings = settings};
  for (const int k : {4, 0, -1, 1, cells / 3, cells - 1, cells, cells + 5}) problem.top_k.push_back(k);
  // More images than a warp has lanes.
  while (cells == 12 && problem.top_k.size() < 37) problem.top_k.push_back(random.below(13));
  problem.shape = {static_cast<int>(problem.top_k.size()), height, width, 1};
  problem.logits.resize(problem.shape.size());

  for (const Distribution& distribution : kDistributions) {
    SCOPED_TRACE(
        fmt::format("{} in squares of {}, {}", to_string(problem.shape), settings.pool, distribution.name));
    for (float& logit : problem.logits) logit = rounded(distribution.draw(random), precision);
    const MilAnswer expected = by_sorting(problem), actual = on_device(problem, device, precision);
    EXPECT_NEAR(actual.loss / expected.loss, 1, 1e-5);
    // One wrong choice of a cell is an error of 1 or more. In 16 bits the gradient is rounded once.
    EXPECT_LT(relative_error(actual.gradient, expected.gradient), precision == DType::kF32 ? 1e-6 : 0x1p-8);
  }
}

}  // namespace

void expect_mil_matches_sorting(Device& device, DType precision) {
  const auto expect = [&](int height, int width, op::MilLoss settings = {}) {
    expect_agreement(height, width, settings, device, precision);
  };
  expect(1, 1);
  expect(4, 3);
  expect(44, 36, {.pool = 10});
  expect(4, 8, {.weight = 0.5F});
  expect(3, 11);
  expect(35, 33, {.pool = 2, .weight = 3});
  expect(256, 256);
  expect(257, 259);
}

}  // namespace gyrus::testing
