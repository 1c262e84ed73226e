#pragma once

#include <exception>

// SIGINT, SIGTERM, SIGHUP and SIGPIPE end the process at once, unless it has work to save first.
namespace gyrus {

// Installs the handlers. Without this call the rest does nothing.
void handle_interruptions();

// While one exists a signal only waits, for `waiting_signal` to see. A second SIGINT or SIGTERM still ends
// the process, and so does one that is waiting when the last deferral ends without an exception.
class InterruptionDeferral {
 public:
  InterruptionDeferral();
  ~InterruptionDeferral();
  InterruptionDeferral(const InterruptionDeferral&) = delete;
  InterruptionDeferral& operator=(const InterruptionDeferral&) = delete;
};

// 0 if there is none.
int waiting_signal();

// Not an Error, so that code which carries on after errors lets it pass.
struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  const char* what() const noexcept override { return "interrupted"; }

  int signal;
};

// For long work under a deferral: throws Interrupted if a signal is waiting.
void stop_if_interrupted();

// Ends the process as that signal does, so that shells and schedulers see why.
[[noreturn]] void end_by_signal(int number);

}  // namespace gyrus
