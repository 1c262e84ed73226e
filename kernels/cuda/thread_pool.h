#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace gyrus::cuda {

// Threads of the host that sleep between jobs. One thread at a time may give them a job.
class ThreadPool {
 public:
  explicit ThreadPool(int count) : threads_(count) {
    for (std::jthread& thread : threads_)
      thread = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  }

  // Runs task(0) to task(count - 1), which must not throw, and waits for them.
  void run(int count, const std::function<void(int)>& task) {
    std::unique_lock lock(mutex_);
    task_ = &task;
    unstarted_ = unfinished_ = count;
    has_work_.notify_all();
    is_done_.wait(lock, [this] { return unfinished_ == 0; });
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_work_.wait(lock, stop, [this] { return unstarted_ > 0; })) {
      const int index = --unstarted_;
      lock.unlock();
      (*task_)(index);
      lock.lock();
      if (--unfinished_ == 0) is_done_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_work_, is_done_;
  const std::function<void(int)>* task_ = nullptr;
  int unstarted_ = 0, unfinished_ = 0;
  std::vector<std::jthread> threads_;  // last, so that they end first
};

}  // namespace gyrus::cuda
