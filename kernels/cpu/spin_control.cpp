#include "kernels/cpu/spin_control.h"

#include <omp.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <fstream>

#include "kernels/cpu/tasks.h"

namespace gyrus::cpu {
namespace {

constexpr double kTrialSeconds = 0.1, kFirstPause = 0.5, kLongestPause = 8;
constexpr double kBusyShare = 0.2;  // a thread that shares its core with one other waits half of the time

// OpenMP reads its spin count once, before main(). But libgomp's manual says that it spins only 100 times
// while it has more threads than there are cores. This team's threads make up that number, and only sleep.
void hold_idle_team(const std::stop_token& stop, int threads) {
#pragma omp parallel num_threads(threads)
  {
#pragma omp barrier  // the compiler would drop an empty region
  }
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, stop, [] { return false; });
}

}  // namespace

RunDelays read_run_delays(const Path& threads_folder) {
  RunDelays delays;
  std::error_code error;
  for (std::filesystem::directory_iterator thread(threads_folder, error), end; !error && thread != end;
       thread.increment(error)) {
    double running_ns = 0, waiting_ns = 0;
    if (std::ifstream(thread->path() / "schedstat") >> running_ns >> waiting_ns)
      delays[thread->path().filename()] = waiting_ns / 1e9;
  }
  return delays;
}

bool SpinPolicy::update(double now, RunDelays delays) {
  if (is_paused_) {
    is_paused_ = false;
  } else {
    is_paused_ = std::ranges::any_of(delays, [&](const auto& thread) {
      const auto earlier = before_.find(thread.first);
      return earlier != before_.end() && thread.second - earlier->second > kBusyShare * (now - since_);
    });
    pause_ = is_paused_ ? std::clamp(2 * pause_, kFirstPause, kLongestPause) : 0;
  }
  before_ = std::move(delays);
  since_ = now;
  due_ = now + (is_paused_ ? pause_ : kTrialSeconds);
  return !is_paused_;
}

SpinControl::SpinControl()
    : cores_(omp_get_num_procs()),
      is_users_choice_(std::getenv("OMP_WAIT_POLICY") != nullptr ||
                       std::getenv("GOMP_SPINCOUNT") != nullptr) {}

void SpinControl::poll() {
  const int threads = available_threads();
  if (is_users_choice_ || threads == 1 || threads > cores_) return;
  const std::lock_guard lock(mutex_);
  const double now = clock_.seconds();
  if (!policy_.is_due(now)) return;
  // A team's first thread is not counted, so this brings the count to cores + 1.
  idle_team_ = policy_.update(now, read_run_delays()) ? std::jthread()
                                                      : std::jthread(hold_idle_team, cores_ - threads + 2);
}

}  // namespace gyrus::cpu
