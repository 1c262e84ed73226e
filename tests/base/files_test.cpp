#include "base/files.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/memory.h"
#include "tests/support/files.h"

namespace gyrus::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(Files, WritingCreatesFoldersAndReplaces) {
  const ScratchFolder folder;
  write_file(folder / "a/b.txt", "first");
  write_file(folder / "a/b.txt", "second");
  EXPECT_EQ(read_file(folder / "a/b.txt", 100), "second");
}

TEST(Files, FailedWriteLeavesNothingBehind) {
  const ScratchFolder folder;
  write_file(folder / "taken/file", "");
  EXPECT_THROW(write_file(folder / "taken", "bytes"), Error);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, ReadingNamesTheFileAndTheCause) {
  const ScratchFolder folder;
  write_file(folder / "large", "12345");
  EXPECT_THAT(refusal([&] { read_file(folder / "large", 4); }),
              AllOf(HasSubstr("large"), HasSubstr("limit")));
  EXPECT_THAT(refusal([&] { read_file(folder / "gone", 4); }),
              AllOf(HasSubstr("gone"), HasSubstr("No such")));
}

TEST(Files, OnlyTheNamedFilesLeftoversAreRemoved) {
  const ScratchFolder folder;
  for (const char* name : {"a.h5", ".a.h5.17.partial", ".b.h5.17.partial"}) write_file(folder / name, "");
  remove_partial_files(folder / "a.h5");
  EXPECT_TRUE(exists(folder / "a.h5") && exists(folder / ".b.h5.17.partial"));
  EXPECT_FALSE(exists(folder / ".a.h5.17.partial"));
}

TEST(Memory, TheTightestGroupCountsAndCachedFilesAreFree) {
  const ScratchFolder root;
  write_file(root / "proc/meminfo", "MemTotal:  900 kB\nMemAvailable:   800 kB\n");
  EXPECT_EQ(available_memory(root.path()), 800 << 10);

  write_file(root / "proc/self/cgroup", "0::/job/task\n");
  const Path job = root / "sys/fs/cgroup/job";
  write_file(job / "task/memory.max", "max\n");
  write_file(job / "memory.max", "5000\n");
  write_file(job / "memory.current", "3000\n");
  write_file(job / "memory.stat", "anon 2300\ninactive_file 500\nactive_file 200\n");
  EXPECT_EQ(available_memory(root.path()), 2700);

  // A container sees its own group at the top, whatever its name.
  write_file(root / "proc/self/cgroup", "5:cpu:/\n4:memory:/docker/1\n");
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n");
  write_file(root / "sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n");
  EXPECT_EQ(available_memory(root.path()), 3000);
}

TEST(Cores, TheTightestQuotaCounts) {
  const ScratchFolder root;
  write_file(root / "proc/self/cgroup", "0::/job/task\n");
  write_file(root / "sys/fs/cgroup/job/task/cpu.max", "max 100000\n");
  EXPECT_EQ(core_quota(root.path()), std::nullopt);
  write_file(root / "sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  EXPECT_EQ(core_quota(root.path()), 3);

  write_file(root / "proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/1\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(core_quota(root.path()), std::nullopt);
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(core_quota(root.path()), 2);
}

}  // namespace
}  // namespace gyrus::testing
