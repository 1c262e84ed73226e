#include "base/log.h"

#include <unistd.h>

#include <cstdio>

#include "base/monitor.h"

namespace gyrus {
namespace {

bool is_muted = false;

void print(std::string_view prefix, std::string_view line) {
  if (const auto& on_line = current_monitor().on_line) return on_line(fmt::format("{}{}", prefix, line));
  // Not fmt::print, which throws if the job's log is on the disk that has just filled up.
  std::fputs(fmt::format("{}{}{}\n", log_is_on_terminal() ? "\r\033[K" : "", prefix, line).c_str(), stderr);
}

}  // namespace

void log_line(std::string_view line) {
  if (!is_muted) print("", line);
}

void mute_log() { is_muted = true; }

bool log_is_on_terminal() { return !is_muted && !current_monitor().on_line && isatty(STDERR_FILENO) != 0; }

void log_error(std::string_view message) {
  print("error: ", message);
  if (const auto& on_failure = current_monitor().on_failure) on_failure(message);
}

}  // namespace gyrus
