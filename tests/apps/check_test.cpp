#include "apps/device_options.h"
#include "kernels/open_device.h"
#include "tests/apps/workspace.h"

namespace gyrus::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST_F(Commands, CheckWritesItsFindingsToOneFile) {
  const std::string shown = run("check --report found.txt");
  EXPECT_THAT(shown, AllOf(HasSubstr("fused_inference"), HasSubstr(" 0 failed")));
  EXPECT_EQ(text_of("found.txt"), shown);
}

TEST(UnfitGpu, IsLeftForTheCpuByAutoAlone) {
  DeviceOptions options;
  const auto command = [&] {
    if (options.device != "cpu") throw UnfitDevice("no kernel is right");
    return 7;
  };
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(run_on_a_fit_device(options, command), 7);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("running on the CPU: no kernel is right"));

  options.device = "cuda";
  EXPECT_THAT([&] { run_on_a_fit_device(options, command); },
              ::testing::ThrowsMessage<Error>(HasSubstr("the GPU cannot be used: no kernel is right")));
}

}  // namespace
}  // namespace gyrus::testing
