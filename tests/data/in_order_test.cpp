#include "data/in_order.h"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>
#include <thread>

#include "base/error.h"

namespace gyrus::testing {
namespace {

using ::testing::ElementsAre;

std::string text_of(const std::exception_ptr& failure) try {
  if (failure) std::rethrow_exception(failure);
  return "done";
} catch (const Error& error) {
  return error.what();
}

TEST(InOrder, EffectsKeepTheirOrderWhenTheFirstTaskEndsLast) {
  std::vector<std::string> seen;
  std::latch later_tasks(2);
  const auto task = [&, caller = std::this_thread::get_id()](int i, const Scheduler& schedule) {
    if (i == 0) later_tasks.wait();
    schedule([&, i, caller] {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      seen.push_back(std::to_string(i));
    });
    if (i > 0) later_tasks.count_down();
  };
  run_in_order(3, 2, 1, task,
               [&](int i, const std::exception_ptr&) { seen.push_back(fmt::format("end {}", i)); });
  EXPECT_THAT(seen, ElementsAre("0", "end 0", "1", "end 1", "2", "end 2"));
}

TEST(InOrder, AFailureEndsItsOwnTaskAlone) {
  for (const int workers : {1, 3}) {
    std::vector<std::string> seen;
    const auto task = [&](int i, const Scheduler& schedule) {
      schedule([&] { seen.emplace_back("before"); });
      if (i == 0) schedule([] { throw Error("effect"); });
      if (i < 2) throw Error("task");
      schedule([&] { seen.emplace_back("after"); });
    };
    run_in_order(3, workers, 1, task,
                 [&](int, const std::exception_ptr& failure) { seen.push_back(text_of(failure)); });
    EXPECT_THAT(seen, ElementsAre("before", "effect", "before", "task", "before", "after", "done"))
        << workers;
  }
}

TEST(InOrder, WorkersStayCloseAndStopWhenTheEndThrows) {
  std::atomic<int> started = 0;
  int effects = 0;
  const auto task = [&](int, const Scheduler& schedule) {
    ++started;
    schedule([&] { ++effects; });
  };
  constexpr int kMostStarted = 1 + 4 * 2;  // the one that has ended, and four for each worker
  const auto end = [&](int, const std::exception_ptr&) {
    while (started < kMostStarted) std::this_thread::yield();
    throw Error("stop");
  };
  EXPECT_THROW(run_in_order(100000, 2, 1, task, end), Error);
  EXPECT_EQ(started, kMostStarted);
  EXPECT_EQ(effects, 1);
}

}  // namespace
}  // namespace gyrus::testing
