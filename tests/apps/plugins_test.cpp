// --plugin, in processes of their own, since a plugin stays loaded.
#include "tests/apps/process.h"
#include "tests/apps/workspace.h"

namespace gyrus::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Plugins : public Commands {
 protected:
  // Puts the plugin NAME into the scratch folder as `file`, with each `old` in its bytes replaced.
  static void copy_plugin(const std::string& name, const Path& file, const std::string& old = "",
                          const std::string& replacement = "") {
    std::string bytes = text_of(Path(GYRUS_PLUGINS) / ("lib" + name + "_plugin.so"));
    for (auto at = bytes.find(old); !old.empty() && at != std::string::npos; at = bytes.find(old, at + 1))
      bytes.replace(at, replacement.size(), replacement);
    write_file(file, bytes);
  }

  // Standard output, and then standard error.
  static std::string says(const std::string& arguments, int status = 0) {
    Process process(gyrus(arguments));
    EXPECT_EQ(process.wait(), status) << arguments << "\n" << process.errors();
    return process.output() + process.errors();
  }
};

const std::string kConvolution =
    "bench --op conv.fwd --shape 2,9,7,5 --filters 6,3,3 --stride 2 --dilation 2";
const std::string kStep = "compact --batch 1 --size 4x4 --steps 1 --no-fuse";

TEST_F(Plugins, AKernelIsCheckedAndRacedOnlyWhenItsFileIsNamed) {
  copy_plugin("my_kernel", "mine.so");
  EXPECT_THAT(says(kConvolution + " --plugin mine.so --plugin=./mine.so"),
              AllOf(ContainsRegex("mine [^\n]* ok"), ContainsRegex("onednn [^\n]* ok")));
  EXPECT_THAT(says("bench --op conv.fwd --shape 1,4,4,4,2 --filters 2,3,3,3 --plugin mine.so"),
              HasSubstr("mine was not checked"));
  EXPECT_THAT(says("bench " + kStep + " --plugin mine.so --kernel conv.fwd=mine"),
              HasSubstr("conv.fwd=mine took 19 of the 19"));

  EXPECT_THAT(says("bench " + kStep + " --kernel conv.fwd=mine", 2), HasSubstr("onednn"));
  write_file("options.json", R"({"plugin": "mine.so"})");
  EXPECT_THAT(says("bench " + kStep + " --config options.json", 2), HasSubstr("plugin"));
}

TEST_F(Plugins, AWrongKernelFailsAndNeverRunsUnasked) {
  copy_plugin("wrong_kernels", "wrong.so");
  EXPECT_THAT(says("bench --op linear.fwd --shape 7,5 --filters 3 --plugin wrong.so", 1),
              AllOf(ContainsRegex("short is wrong[^\n]* its error is"),
                    ContainsRegex("lazy is wrong[^\n]* never written"),
                    ContainsRegex("stray is wrong[^\n]* outside"), ContainsRegex("gemm [^\n]* ok")));
  for (const char* command : {"bench ", "explain "}) {
    EXPECT_THAT(says(command + kStep + " --plugin wrong.so --kernel linear.fwd=short", 1),
                AllOf(HasSubstr("short is wrong"), Not(HasSubstr("samples/s"))));
  }
  EXPECT_THAT(says("explain " + kStep + " --plugin wrong.so --precision fp32 --dot"),
              AllOf(HasSubstr("linear.fwd"), Not(ContainsRegex("short|lazy|stray"))));
}

TEST_F(Plugins, ANetworkIsExplainedTrainedAndTimed) {
  copy_plugin("new_network", "net.so");
  EXPECT_THAT(says("explain residual --size 8x8 --batch 1 --dot --plugin net.so"), HasSubstr("16x3x3x12"));
  says("train data --out run --net residual --steps 2 --plugin net.so");
  EXPECT_THAT(says("bench run --size 8x8 --steps 1 --plugin net.so"), HasSubstr("run (residual)"));
  EXPECT_THAT(says("bench run", 2), HasSubstr("residual is not a known network"));
}

TEST_F(Plugins, OtherFilesAreRefusedWithTheReason) {
  const auto refusal_of = [](const std::string& files) {
    return says("bench " + kStep + " --plugin " + files, 2);
  };
  EXPECT_THAT(refusal_of("absent.so"), HasSubstr("absent.so: cannot be read"));
  EXPECT_THAT(refusal_of("test.txt"), HasSubstr("test.txt: is not a plugin"));

  copy_plugin("my_kernel", "mine.so");
  write_file("cut.so", text_of("mine.so").substr(0, text_of("mine.so").size() / 2));
  EXPECT_THAT(refusal_of("cut.so"), HasSubstr("cut short"));
  copy_plugin("my_kernel", "other.so", "plugin for gyrus", "library of other");
  EXPECT_THAT(refusal_of("other.so"), HasSubstr("other.so: is a shared library, but not a plugin"));
  copy_plugin("my_kernel", "old.so", "plugin for gyrus", "plugin for gyrus 0.1.9>");
  EXPECT_THAT(refusal_of("old.so"),
              HasSubstr("old.so: was built for Gyrus 0.1.9, and this is " GYRUS_VERSION));
  copy_plugin("new_network", "needy.so", "register_architecture", "absent");
  EXPECT_THAT(refusal_of("needy.so"), HasSubstr("needy.so: cannot be loaded"));
  copy_plugin("empty", "empty.so");
  EXPECT_THAT(refusal_of("empty.so"), HasSubstr("registers no kernel and no network"));

  copy_plugin("my_kernel", "twin.so");
  EXPECT_THAT(refusal_of("mine.so --plugin twin.so"), HasSubstr("conv.fwd has two kernels named mine"));
  for (const char* file : {"a.so", "b.so"}) copy_plugin("new_network", file);
  EXPECT_THAT(refusal_of("a.so --plugin b.so"), HasSubstr("b.so: there is already a network named residual"));
}

}  // namespace
}  // namespace gyrus::testing
