#include "kernels/cuda/thread_pool.h"

#include <gtest/gtest.h>

#include <atomic>

namespace gyrus::testing {
namespace {

TEST(ThreadPool, RunsEachTaskOnceOnTheSameFewThreads) {
  cuda::ThreadPool pool(3);
  std::atomic<int> threads = 0;
  for (int count = 0; count < 50; ++count) {
    std::vector<int> runs(count);
    pool.run(count, [&](int i) {
      [[maybe_unused]] thread_local const int number = ++threads;
      ++runs[i];
    });
    EXPECT_EQ(runs, std::vector<int>(count, 1));
  }
  EXPECT_LE(threads, 3);
}

}  // namespace
}  // namespace gyrus::testing
