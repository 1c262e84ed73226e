#include "base/interruption.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <initializer_list>

#include "base/monitor.h"

namespace gyrus {
namespace {

// `timeout`, and some schedulers, send one request both to the process and to its group.
constexpr std::int64_t kEchoMilliseconds = 100;

std::atomic<int> deferrals = 0, waiting = 0;
std::atomic<std::int64_t> first_arrival = 0;

std::int64_t milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

void on_signal(int number) {
  std::int64_t first = 0;
  const std::int64_t now = milliseconds();
  // A closed terminal or pipe signals again and again, and nobody means anything by that.
  const bool is_request = number == SIGINT || number == SIGTERM;
  const bool is_second =
      is_request && !first_arrival.compare_exchange_strong(first, now) && now - first > kEchoMilliseconds;
  if (is_request || waiting == 0) waiting = number;
  if (is_second || deferrals == 0) end_by_signal(number);
}

}  // namespace

void handle_interruptions() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  for (const int number : {SIGHUP, SIGPIPE}) {
    struct sigaction inherited{};
    sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);  // as under nohup
  }
}

InterruptionDeferral::InterruptionDeferral() { ++deferrals; }

InterruptionDeferral::~InterruptionDeferral() {
  if (--deferrals == 0 && waiting != 0 && std::uncaught_exceptions() == 0) end_by_signal(waiting);
}

// A monitor's request counts as Ctrl-C, but for its own work alone.
int waiting_signal() { return current_monitor().stop.stop_requested() ? SIGINT : waiting.load(); }

void stop_if_interrupted() {
  if (const int number = waiting_signal(); number != 0) throw Interrupted(number);
}

void end_by_signal(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
  _exit(128 + number);  // the first process of a container ignores a signal that it does not handle
}

}  // namespace gyrus
