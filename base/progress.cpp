#include "base/progress.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/log.h"
#include "base/monitor.h"

namespace gyrus {

Progress::Progress(std::string task, std::string unit, std::int64_t done_before)
    : task_(std::move(task)),
      unit_(std::move(unit)),
      done_before_(done_before),
      on_terminal_(log_is_on_terminal()) {}

Progress::~Progress() {
  if (on_terminal_) std::fputs("\r\033[K", stderr);
}

void Progress::update(std::int64_t done, std::int64_t total, std::string_view detail) {
  total = std::max(total, done);
  if (const auto& on_progress = current_monitor().on_progress) return on_progress(task_, done, total);

  const double now = clock_.seconds();
  if (done <= done_before_ || now - last_shown_ < (on_terminal_ ? 0.1 : 10.0)) return;
  last_shown_ = now;

  const double rate = static_cast<double>(done - done_before_) / now;
  const auto left = static_cast<std::int64_t>(static_cast<double>(total - done) / rate);
  const std::string status = fmt::format("{}/{} {}, {:.1f}/s, {}:{:02} left{}{}", done, total, unit_, rate,
                                         left / 60, left % 60, detail.empty() ? "" : ", ", detail);
  if (on_terminal_) {
    constexpr int kWidth = 16;
    // Not fmt::print, which throws once the terminal has gone.
    const std::string bar(kWidth * done / total, '#');
    std::fputs(fmt::format("\r\033[K{} [{:<{}}] {}", task_, bar, kWidth, status).c_str(), stderr);
  } else {
    inform("{}: {}", task_, status);
  }
}

}  // namespace gyrus
