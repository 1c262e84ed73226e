#pragma once

#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "base/files.h"
#include "base/stopwatch.h"

// An OpenMP thread that reaches a barrier spins for some milliseconds before it sleeps. That is fastest on an
// idle machine. On a busy one it spends its turn on the core waiting for a thread that has no core, and a
// step has hundreds of barriers. So the threads stop spinning while other programs compete for the cores.
namespace gyrus::cpu {

// For each thread, by its id, the seconds for which it has been ready to run but had no core.
using RunDelays = std::map<std::string, double>;

// Empty if the system does not say.
RunDelays read_run_delays(const Path& threads_folder = "/proc/self/task");

// Decides from the run delays when to spin. Waking a thread counts as a delay too, so they are measured only
// while spinning: a pause ends with a new trial, and doubles in length each time that the trial fails.
class SpinPolicy {
 public:
  bool is_due(double now) const { return now >= due_; }
  // Returns whether to spin from `now` on, which is in seconds.
  bool update(double now, RunDelays delays);

 private:
  RunDelays before_;
  double since_ = 0, due_ = 0;
  double pause_ = 0;  // the latest one's seconds, or 0 if the latest trial went well
  bool is_paused_ = false;
};

// Applies that policy, unless the user has set OMP_WAIT_POLICY or GOMP_SPINCOUNT.
class SpinControl {
 public:
  SpinControl();
  // To be called between kernels, from any thread. Most calls only read the clock.
  void poll();

 private:
  int cores_;
  bool is_users_choice_;
  std::mutex mutex_;
  Stopwatch clock_;
  SpinPolicy policy_;
  std::jthread idle_team_;  // runs during a pause
};

}  // namespace gyrus::cpu
