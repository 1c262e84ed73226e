#include "data/parallel.h"

#include <atomic>
#include <exception>
#include <mutex>
#include <vector>

#include "base/interruption.h"
#include "base/monitor.h"
#include "base/progress.h"

namespace gyrus {

void parallel_for(std::size_t count, const std::function<void(int)>& task) {
  // Inside a region, even one with a single thread, the task's own regions would each start new threads.
  if (count == 1) return task(0);
  std::vector<std::exception_ptr> failures(count);
  std::atomic<std::size_t> failed = count;
  const Monitor& monitor = current_monitor();
#pragma omp parallel for schedule(dynamic)
  for (std::size_t i = 0; i < count; ++i) {
    if (i > failed) continue;
    const MonitorScope scope(monitor);
    try {
      task(static_cast<int>(i));
    } catch (...) {
      failures[i] = std::current_exception();
      failed = i;
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void parallel_with_progress(const std::string& activity, std::size_t cases,
                            const std::function<void(int)>& task) {
  Progress progress(activity, "cases");
  std::mutex mutex;
  int done = 0;
  parallel_for(cases, [&](int i) {
    stop_if_interrupted();
    task(i);
    const std::lock_guard lock(mutex);
    progress.update(++done, static_cast<std::int64_t>(cases));
  });
}

}  // namespace gyrus
