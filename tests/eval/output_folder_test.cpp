#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "tests/eval/folders.h"

namespace gyrus::folder_tests {
namespace {

using ::testing::HasSubstr;
using testing::refusal;

TEST_F(Folders, ASecondWriterLeavesTheFirstOnesWorkAlone) {
  OutputFolder first(masks_, "predict", {"x"});
  Effect publish;
  first.write("x", "whole", [&](const Effect& effect) { publish = effect; });
  EXPECT_EQ(FileLock(masks_ / ".gyrus-predict/lock").try_lock(), FileLock::State::kTaken);
  EXPECT_THAT(refusal([&] { OutputFolder(masks_, "predict", {"y"}); }), HasSubstr("another process"));
  publish();
  EXPECT_EQ(contents(masks_ / "x"), "whole");
}

TEST_F(Folders, AWriterKilledAtAnyMomentLeavesAFolderThatItStillOwns) {
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      try {
        OutputFolder folder(masks_, "predict", {"x", "sub/y"});
        for (int count = 0;; ++count) folder.write(count % 2 == 0 ? "x" : "sub/y", std::to_string(count));
      } catch (const Error&) {
        _exit(1);
      }
    }
    usleep(4000 + 700 * round);
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status)) << round;
  }
  EXPECT_NO_THROW(OutputFolder(masks_, "predict", {"x", "sub/y"}));
}

}  // namespace
}  // namespace gyrus::folder_tests
