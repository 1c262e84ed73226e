#pragma once

#include <omp.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace gyrus::cpu {

// Inside a parallel region, as when several programs run side by side, a kernel gets only the calling thread.
inline int available_threads() { return omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

// A piece of the workspace for each thread, with gaps between. A core's prefetcher reads on past the end of
// what it streams through. If another thread were writing there, the two cores would keep taking those cache
// lines from each other.
class ThreadScratch {
 public:
  ThreadScratch(std::int64_t floats_each, int threads) : pitch_(floats_each + kGap), threads_(threads) {}

  std::int64_t size() const { return kGap + threads_ * pitch_; }
  // The calling thread's, if all of them start at `start`.
  float* own(float* start) const { return start + kGap + omp_get_thread_num() * pitch_; }

 private:
  static constexpr int kGap = 4096;  // floats

  std::int64_t pitch_;
  int threads_;
};

// Shares numbered tasks among the threads of a parallel region, by work stealing. Each thread starts on its
// own range of them, the same in every kernel, so that data stays in the cache of the core that made it. Then
// it takes tasks from the other ranges, since the cores of a shared or hybrid processor differ in speed.
class Tasks {
 public:
  Tasks(int count, int threads) : run_count_(std::min(threads, kMostRuns)) {
    for (int thread = 0; thread < run_count_; ++thread) {
      runs_[thread].next = static_cast<int>(std::int64_t{count} * thread / run_count_);
      runs_[thread].end = static_cast<int>(std::int64_t{count} * (thread + 1) / run_count_);
    }
  }

  // For every thread to call. It does not wait for the others.
  template <class Work>
  void share(const Work& work) {
    for (int i = 0; i < run_count_; ++i) {
      Run& run = runs_[(omp_get_thread_num() + i) % run_count_];
      while (run.next < run.end) {
        if (const int task = run.next++; task < run.end) work(task);  // another thread may have been first
      }
    }
  }

 private:
  struct alignas(64) Run {
    std::atomic<int> next;
    int end;
  };
  static constexpr int kMostRuns = 64;

  int run_count_;
  std::array<Run, kMostRuns> runs_;
};

}  // namespace gyrus::cpu
