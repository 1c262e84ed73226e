// `gyrus explain`, `bench --op` and `--kernel`, with benchmarks/kernels/example_kernels.cpp as the user's
// own.
#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>

#include "apps/command_line.h"
#include "diagnostics/checks/op_case.h"
#include "diagnostics/profiling/call_check.h"
#include "diagnostics/profiling/step_costs.h"
#include "diagnostics/profiling/step_text.h"
#include "diagnostics/workloads.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/vectors.h"
#include "nn/ops.h"
#include "tests/support/files.h"

namespace gyrus::testing {
namespace {

// Standard output, then standard error or the refusal.
std::string run(const std::string& line, int status = 0) {
  std::istringstream words(line + " --device cpu");
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  std::string refusal;
  try {
    EXPECT_EQ(run_command({std::istream_iterator<std::string>(words), {}}), status) << line;
  } catch (const InputError& error) {
    refusal = error.what();
    EXPECT_EQ(status, 2) << refusal;
  }
  const std::string output = ::testing::internal::GetCapturedStdout();
  return output + ::testing::internal::GetCapturedStderr() + refusal;
}

std::size_t count(const std::string& text, const std::string& part) {
  std::size_t found = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

void expect_says(const std::string& text, std::initializer_list<const char*> parts) {
  for (const char* part : parts) EXPECT_GT(count(text, part), 0) << part << " is not in\n" << text;
}

void expect_every_kernel_passes(Program& program) {
  Stepper stepper(program);
  std::set<CallText> seen;
  for (std::size_t step = 0; step < program.steps().size(); ++step) {
    const CallText text = describe(*program.steps()[step].node);
    if (!seen.insert(text).second) continue;
    IsolatedCall call = stepper.isolate(step);
    CallCheck check(call);
    for (const Kernel& kernel : program.device().alternatives(call.call())) {
      const Verdict verdict = check.judge(kernel);
      EXPECT_TRUE(verdict.passed()) << text.op << " " << text.fused << " " << text.shapes << ", "
                                    << kernel.engine << ": " << verdict.error;
    }
  }
}

TEST(CallCheck, PassesEveryKernelOnEveryOpCase) {
  const auto device = cpu::open_device();
  for (const OpCase& op_case : op_cases()) {
    for (const Fusion fusion : {Fusion::kOn, Fusion::kOff}) {
      SCOPED_TRACE(op_case.name);
      CaseRun run(op_case, *device, DType::kF32, fusion);
      run.run();
      expect_every_kernel_passes(run.program());
    }
  }
}

TEST(CallCheck, FailsEveryKindOfMistake) {
  const auto device = cpu::open_device();
  const OpCase convolution{
      "conv", [](CaseRun& run) {
        run.compare(conv(run.variable({2, 5, 7, 4}), run.variable({6, 3, 3, 4}), {.padding = 1}));
      }};
  CaseRun run(convolution, *device, DType::kF32, Fusion::kOff);
  run.run();
  IsolatedCall call(run.program(), 0);
  CallCheck check(call);
  const Kernel right = device->prepare(call.call());
  const auto spoilt = [&](const std::function<void(float* last, float* input)>& spoil) {
    const auto run_and_spoil = [&](const Call& bound) {
      right.run(bound);
      spoil(bound.outputs[0].as<float>() + bound.outputs[0].shape.size() - 1, bound.inputs[0].as<float>());
    };
    return check.judge({run_and_spoil, right.workspace_bytes});
  };
  EXPECT_FALSE(spoilt([](float* last, float*) { *last += 0.05F; }).passed());
  EXPECT_FALSE(spoilt([](float* last, float*) { *last = NAN; }).passed());
  EXPECT_TRUE(spoilt([](float* last, float*) { last[1] = 1; }).strayed);
  EXPECT_TRUE(spoilt([](float*, float* input) { *input += 1; }).strayed);
  EXPECT_TRUE(spoilt([](float*, float*) {}).passed());
  EXPECT_FALSE(check.judge({[](const Call&) {}}).passed());  // though the right answer was there just now
}

TEST(CallCheck, AllowsRoundingInTheStepsStateButNoMiscount) {
  const auto device = cpu::open_device();
  CaseRun run(*std::ranges::find(op_cases(), "adam_step7", &OpCase::name), *device, DType::kF32,
              Fusion::kOff);
  run.run();
  IsolatedCall call(run.program(), 0);
  CallCheck check(call);
  const auto passes_with = [&](void (*change)(op::StepState&)) {
    const auto run_and_change = [&](const Call& bound) {
      device->prepare(bound).run(bound);
      change(*bound.outputs[0].as<op::StepState>());
    };
    return check.judge({run_and_change}).passed();
  };
  EXPECT_TRUE(passes_with([](op::StepState& state) { state.rate = std::nextafter(state.rate, 1.0F); }));
  EXPECT_FALSE(passes_with([](op::StepState& state) { ++state.step; }));
}

TEST(StepCosts, CountEachOperandOnceAndFitTheArena) {
  const auto device = cpu::open_device();
  Graph graph(Mode::kTraining, DType::kF32);
  Graph::expose(
      relu(conv(graph.input({2, 8, 8, 4}, DType::kF32), graph.input({6, 3, 3, 4}, DType::kF32), {})));
  const Cost cost = totals_of(Program(graph, *device, Fusion::kOff));
  EXPECT_EQ(cost.launches, 2);
  EXPECT_EQ(cost.flops, 2 * (2 * 6 * 6 * 6) * (3 * 3 * 4));
  EXPECT_EQ(cost.bytes, 4 * (2 * 8 * 8 * 4 + 6 * 3 * 3 * 4 + 3 * (2 * 6 * 6 * 6)));

  WorkloadRun run(find_workload("compact"), *device, DType::kF32, 2);
  const Program& program = run.step().program();
  const std::size_t peak = std::ranges::max(live_bytes(program));
  EXPECT_LE(peak, program.arena_bytes());
  EXPECT_GT(peak, program.arena_bytes() * 3 / 4);
}

TEST(ChosenKernels, RunEveryCallThatTheyAcceptAndChangeNoResult) {
  const Workload workload = resized(find_workload("compact"), 12, 10);
  const auto usual = cpu::open_device(), choosing = cpu::open_device();
  choosing->configure({{{"conv.wgrad", "example"}, {"norm.fwd", "example"}}});
  WorkloadRun plain(workload, *usual, DType::kF32, 3, Fusion::kOff),
      chosen(workload, *choosing, DType::kF32, 3);
  for (const KernelName& choice : choosing->settings().chosen) {
    const auto is_call = [&](const Step& step) { return step.node->op == choice.op; };
    const auto is_chosen = [&](const Step& step) {
      return is_call(step) && step.kernel.engine == choice.name;
    };
    const auto steps = chosen.step().program().steps();
    EXPECT_EQ(std::ranges::count_if(steps, is_chosen), std::ranges::count_if(steps, is_call)) << choice.op;
    EXPECT_GE(std::ranges::count_if(steps, is_chosen),
              std::ranges::count_if(plain.step().program().steps(), is_call))
        << choice.op;
  }
  const auto gradients = [](WorkloadRun& run) {
    run.fill();
    run.step().run();
    std::vector<float> all;
    for (const auto& named : run.step().adam().gradients())
      all.insert(all.end(), named.second.values.begin(), named.second.values.end());
    return all;
  };
  EXPECT_LT(relative_error(gradients(chosen), gradients(plain)), 1e-3);
}

TEST(ChosenKernels, KeepFusionFromTakingTheirCalls) {
  const auto device = cpu::open_device();
  const Operand x{DType::kF32, {1, 4, 4, 8}, 8}, vector{DType::kF32, vector_shape(8), 8};
  Call call{
      op::Norm::kName, op::Norm{}, {x, {DType::kF32, {1, 1, op::kMomentCount, 8}, 8}, vector, vector}, {x}};
  call.fused.addend = x;
  EXPECT_TRUE(device->supports(call));
  device->configure({{{"norm.fwd", "example"}}});
  EXPECT_FALSE(device->supports(call));
  EXPECT_EQ(device->prepare(call).engine, "portable");
}

TEST(Tools, ExplainListsEveryLaunchInEachForm) {
  const ScratchFolder folder;
  const std::string command = "explain compact --batch 1 --size 6x10 --steps 1";
  const std::string json = run(command + " --json --trace " + (folder / "trace.json").string());
  const std::size_t launches = count(json, "\"live_bytes\"");
  EXPECT_GT(launches, 50);
  EXPECT_EQ(count(read_file(folder / "trace.json", 1 << 24), "\"ph\": \"X\""), launches);
  EXPECT_EQ(count(run(command + " --dot"), "\\n") / 2, launches);
  EXPECT_EQ(count(json, "null"), 0);
  expect_says(run(command + " --no-fuse"), {"relu.fwd", "total", "Winograd"});
  EXPECT_EQ(count(json, "relu.fwd"), 0);
}

TEST(Tools, BenchOpTriesEveryImplementationAndFailsWithOne) {
  const std::string command = "bench compact --batch 3 --size 4x6 --op loss.pixel";
  expect_says(run(command), {"portable accepts 1 of these 1", "ok", "the CPU's portable kernel"});
  cpu::Kernels::add({op::PixelLoss::kName, "idle", [](const Call&) { return true; },
                     [](const Call&, cpu::Context&) { return Kernel{[](const Call&) {}}; }, -1});
  expect_says(run(command + " --json", 1),
              {"\"kernel\": \"idle\"", "\"error\": null", "\"passed\": false", "\"passed\": true"});
  cpu::Kernels::all().pop_back();
}

TEST(Tools, InferRunsTheForwardPassAlone) {
  for (const char* workload : {"compact", "mil"}) {
    const std::string shape = fmt::format(" {} --infer --batch 1 --size 48x48 --steps 1 --json", workload);
    expect_says(run("bench" + shape), {R"("mode": "inference")", "mean_logit"});
    const std::string step = run("explain" + shape);
    EXPECT_GT(count(step, "conv.fwd"), 0);
    for (const char* op : {".dgrad", ".wgrad", ".bwd", "loss.", "adam.", "norm.stats"})
      EXPECT_EQ(count(step, op), 0) << op;
  }
}

TEST(Tools, AutoIsBf16WhereTheCpuHasItAndNoChosenKernelLacksIt) {
  const std::string command = "bench compact --batch 1 --size 4x4 --steps 1";
  expect_says(run(command), {cpu::has_bf16_instructions() ? "bf16, on CPU" : "fp32, on CPU"});
  expect_says(run(command + " --kernel conv.wgrad=example"), {"fp32, on CPU"});
  expect_says(run(command + " --precision bf16"), {"bf16, on CPU"});
}

TEST(Tools, SayWhatBecameOfEachChoice) {
  expect_says(run("bench compact --batch 1 --size 2x2 --steps 1 --kernel conv.wgrad=example --kernel "
                  "loss.mil=select"),
              {"conv.wgrad=example took 19 of the 19", "warning: --kernel loss.mil=select was never used"});
}

TEST(Tools, RefuseWhatCannotBeRun) {
  expect_says(run("bench compact --kernel conv=onednn", 2), {"no such op", "conv.wgrad"});
  expect_says(run("bench compact --kernel conv.wgrad=fast", 2), {"example", "onednn", "winograd"});
  expect_says(run("bench compact --kernel add=portable --kernel add=portable", 2), {"twice"});
  expect_says(run("bench compact --size 2x2 --op loss.mil", 2), {"never calls it"});
  expect_says(run("bench compact --precision fp16", 2), {"needs a GPU"});
  expect_says(run("explain mil --size 50x16", 2), {"Try 64x48"});
  expect_says(run("explain compact --size 8192x8192 --batch 5", 2), {"smaller --batch"});
  for (const char* size : {"64", "0x64", "64x", "-4x4", "4x4x4", "4.5x4", "99999999999x4"})
    expect_says(run(fmt::format("bench resnet50 --size={}", size), 2), {"write a height and a width"});
}

}  // namespace
}  // namespace gyrus::testing
