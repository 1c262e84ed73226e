// `bench` and `explain` on what the user brings: a shape, or a trained model.
#include "apps/engine/product_options.h"
#include "diagnostics/profiling/call_check.h"
#include "diagnostics/workloads.h"
#include "kernels/cpu/cpu_device.h"
#include "models/built_in.h"
#include "tests/apps/workspace.h"
#include "tests/support/organs.h"

namespace gyrus::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// Also checks that the library's kernel is among them.
void expect_kernels_are_right(const std::string& op, const ProductOptions& options) {
  SCOPED_TRACE(fmt::format("{} --shape {} --filters {}", op, options.shape, options.filters));
  const auto device = cpu::open_device();
  for (const DType precision : {DType::kF32, DType::kBF16}) {
    SingleProduct single(parse_product(op, options), *device, precision, 0);
    ASSERT_EQ(single.program().steps().size(), 1);
    IsolatedCall call(single.program(), 0);
    ASSERT_EQ(call.call().op, op);
    std::vector<Kernel> kernels = device->alternatives(call.call());
    if (const auto library = onednn_for_linear(*device, call.call())) kernels.push_back(*library);
    EXPECT_TRUE(std::ranges::contains(kernels, "onednn", implementation_of));
    CallCheck check(call);
    for (const Kernel& kernel : kernels) EXPECT_TRUE(check.judge(kernel).passed()) << kernel.engine;
  }
}

TEST(AnyShape, EveryKernelIsRightInEachDirection) {
  for (const std::string direction : {"fwd", "dgrad", "wgrad"}) {
    for (const ProductOptions& options : std::vector<ProductOptions>{
             {.shape = "2,13,11,16", .filters = "16,3,3"},
             {.shape = "1,9,14,3", .filters = "5,7,7", .stride = "2"},
             {.shape = "3,10,9,7", .filters = "9,1,4", .stride = "3,1", .dilation = "2", .padding = "0,5"},
             {.shape = "1,5,6,7,4", .filters = "8,3,3,3"},
             {.shape = "2,7,6,5,3", .filters = "2,2,3,1", .stride = "2", .dilation = "1,2,1"}}) {
      expect_kernels_are_right("conv." + direction, options);
    }
    expect_kernels_are_right("linear." + direction, {.shape = "37,19", .filters = "23"});
    expect_kernels_are_right("linear." + direction, {.shape = "1,1", .filters = "1"});
  }
}

TEST(AnyShape, NumbersGoToTheirAxes) {
  const Product flat = parse_product("conv.fwd", {.shape = "2,20,30,4", .filters = "6,3,5", .dilation = "2"});
  EXPECT_EQ(flat.weights, (Shape{6, 3, 5, 4}));
  EXPECT_EQ(flat.y(), (Shape{2, 20, 30, 6}));
  const Product deep = parse_product(
      "conv.dgrad", {.shape = "2,10,20,30,4", .filters = "6,1,3,5", .stride = "1,2,3", .padding = "0"});
  EXPECT_EQ(deep.y(), (Shape{.n = 2, .h = 9, .w = 9, .c = 6, .d = 10}));
  EXPECT_EQ(parse_product("linear.fwd", {.shape = "100,20", .filters = "30"}).flops(), 2 * 100 * 20 * 30);
}

TEST_F(Commands, BenchRacesOneShapeAgainstTheLibrary) {
  EXPECT_THAT(run("bench --op conv.wgrad --shape 1,9,8,4 --filters 6,3,3 --stride 2"),
              AllOf(HasSubstr("1x9x8x4 1x5x4x6 -> 6x3x3x4 s2 p1"), ContainsRegex("onednn [^\n]* ok")));
  EXPECT_THAT(run("bench --op linear.fwd --shape 10,20 --filters 30 --json"),
              AllOf(HasSubstr(R"("flops": 12000)"), HasSubstr(R"("kernel": "onednn")")));
}

TEST_F(Commands, BenchRefusesShapesThatAreWrongOrAbsurd) {
  for (const auto& [arguments, reason] : std::vector<std::pair<std::string, std::string>>{
           {"conv.fwd --shape 8,8,4 --filters 4,3,3", "write N,H,W,C"},
           {"conv.fwd --shape 1,8,0,4 --filters 4,3,3", "write N,H,W,C"},
           {"conv.fwd --shape 1,8,8,99999999999 --filters 4,3,3", "write N,H,W,C"},
           {"conv.fwd --shape 1,8,8,4", "requires --filters"},
           {"conv.fwd --shape 1,8,8,4 --filters 4", "write K,R,S"},
           {"conv.fwd --shape 1,8,8,8,4 --filters 4,3,3", "write K,T,R,S"},
           {"conv.fwd --shape 1,8,8,4 --filters 4,3,3 --stride 0", "--stride 0"},
           {"conv.fwd --shape 1,8,8,4 --filters 4,3,3 --dilation 1,1,1", "each of the 2 axes"},
           {"conv.fwd --shape 1,8,8,4 --filters 4,3,3 --padding 3", "only zeros"},
           {"conv.fwd --shape 1,8,8,4 --filters 4,9,9 --padding 0", "larger than the padded input"},
           {"conv.fwd --shape 65536,65536,65536,65536 --filters 4,3,3", "too large"},
           {"conv.fwd --shape 1,4,4,4,4 --filters 4,3,3,3 --dilation 1000", "padded input"},
           {"linear.fwd --shape 20000,20000 --filters 20000", "too large to check"},
           {"linear.fwd --shape 8,8 --filters 4,3,3", "the output's columns"},
           {"linear.fwd --shape 8,8 --filters 4 --stride 2", "has no --stride"},
           {"norm.fwd --shape 1,8,8,4 --filters 4,3,3", "name a workload"},
           {"conv.fwd compact --shape 1,8,8,4 --filters 4,3,3", "excludes"},
           {"conv.fwd", "name what to time"}}) {
    EXPECT_THAT(refused("bench --op " + arguments), HasSubstr(reason));
  }
}

TEST_F(Commands, BenchAndExplainTakeAModelWithItsOwnChannelsAndPlan) {
  write_organs("organs", 3, {"T2", "ADC"});
  run("train organs --out run --steps 1");
  const CropSize patch = read_model("run/model.h5").spec.plan.patch;
  const std::string images = fmt::format("{}x{}x{}", patch.depth, patch.height, patch.width);
  EXPECT_THAT(run("bench run --batch 1 --steps 1"), HasSubstr("run (unet3d), batch 1 of " + images));
  EXPECT_THAT(run("explain run/model.h5 --batch 3 --infer --dot"),
              AllOf(HasSubstr("3x" + images + "x2 "), Not(HasSubstr("wgrad"))));
  EXPECT_THAT(refused("bench run --size 5x5x5"), HasSubstr("must be multiples of"));

  for (const std::string name : {"glioma", "built-in:glioma"})
    EXPECT_THAT(run("bench " + name + " --infer --batch 1 --size 16x16 --steps 1"), HasSubstr("inference"));
  EXPECT_THAT(refused("bench data"), HasSubstr("holds no model.h5"));
  EXPECT_THAT(refused("explain test.txt"), HasSubstr("test.txt"));
  // scripts/gpu-check reads the list from this message.
  EXPECT_THAT(refused("bench ?"), ::testing::EndsWith("use one of " + workload_names()));
}

TEST(ModelWorkload, HasTheModelsWeights) {
  const Model model = read_model(built_in_path("glioma"));
  const auto device = cpu::open_device();
  WorkloadRun run(resized(workload_of(model, PixelObjective::kDice), 8, 8), *device, DType::kF32, 1);
  run.fill();
  EXPECT_EQ(checksum(run.step().store().save()), checksum(model.arrays));
}

}  // namespace
}  // namespace gyrus::testing
