#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string_view>

namespace gyrus {

// How a host program, such as Python, follows one piece of work and stops it. Any member may be left empty.
// The functions are called from the work's own threads, and must not throw.
struct Monitor {
  // After a request the work soon throws Interrupted. Training saves first, so that it can be resumed.
  std::stop_token stop;
  // Takes the lines that would go to standard error.
  std::function<void(std::string_view line)> on_line;
  // Takes the place of the progress bar.
  std::function<void(std::string_view task, std::int64_t done, std::int64_t total)> on_progress;
  // Is also told of each failure that the work goes on after, such as one bad case among many.
  std::function<void(std::string_view message)> on_failure;
};

// While it exists, the monitor follows what this thread does, and the threads that it hands work to.
class MonitorScope {
 public:
  explicit MonitorScope(const Monitor& monitor);
  explicit MonitorScope(Monitor&&) = delete;  // the monitor must outlive the scope
  ~MonitorScope();
  MonitorScope(const MonitorScope&) = delete;
  MonitorScope& operator=(const MonitorScope&) = delete;

 private:
  const Monitor* outer_;
};

// This thread's. Outside any scope it is empty.
const Monitor& current_monitor();

}  // namespace gyrus
