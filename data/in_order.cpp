#include "data/in_order.h"

#include <omp.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/monitor.h"

namespace gyrus {
namespace {

// A slow task does not hold up the others at once, but their results cannot pile up behind it.
constexpr int kLeadPerWorker = 4;

std::exception_ptr failure_of(const Effect& action) {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

struct Outcome {
  std::vector<Effect> effects;
  std::exception_ptr failure;
};

// Hands out the tasks' numbers, and takes their outcomes back in any order.
class TaskQueue {
 public:
  TaskQueue(int count, int lead) : count_(count), lead_(lead) {}

  // Nothing when there are no more, or on a request to stop.
  std::optional<int> start(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return started_ < collected_ + lead_; });
    if (stop.stop_requested() || started_ == count_) return std::nullopt;
    return started_++;
  }
  void finish(int task, Outcome outcome) {
    const std::lock_guard lock(mutex_);
    finished_[task] = std::move(outcome);
    changed_.notify_all();
  }
  Outcome collect_next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return finished_.contains(collected_); });
    changed_.notify_all();
    return std::move(finished_.extract(collected_++).mapped());
  }

 private:
  int count_, lead_, started_ = 0, collected_ = 0;
  std::map<int, Outcome> finished_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
};

}  // namespace

void run_in_order(int count, int workers, int threads_each,
                  const std::function<void(int, const Scheduler&)>& task,
                  const std::function<void(int, const std::exception_ptr&)>& end) {
  if (workers <= 1) {
    for (int i = 0; i < count; ++i) end(i, failure_of([&] { task(i, at_once); }));
    return;
  }
  TaskQueue queue(count, kLeadPerWorker * workers);
  const Monitor& monitor = current_monitor();
  const auto work = [&](const std::stop_token& stop) {
    const MonitorScope scope(monitor);
    omp_set_num_threads(threads_each);
    while (const std::optional<int> i = queue.start(stop)) {
      Outcome outcome;
      const auto keep = [&](const Effect& effect) { outcome.effects.push_back(effect); };
      outcome.failure = failure_of([&] { task(*i, keep); });
      queue.finish(*i, std::move(outcome));
    }
  };
  std::vector<std::jthread> threads(workers);
  for (std::jthread& thread : threads) thread = std::jthread(work);

  for (int i = 0; i < count; ++i) {
    const Outcome outcome = queue.collect_next();
    const std::exception_ptr failure = failure_of([&] { std::ranges::for_each(outcome.effects, at_once); });
    end(i, failure ? failure : outcome.failure);
  }
}

}  // namespace gyrus
