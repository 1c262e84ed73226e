#include "base/monitor.h"

#include <utility>

namespace gyrus {
namespace {

thread_local const Monitor* current = nullptr;

}  // namespace

MonitorScope::MonitorScope(const Monitor& monitor) : outer_(std::exchange(current, &monitor)) {}

MonitorScope::~MonitorScope() { current = outer_; }

const Monitor& current_monitor() {
  static const Monitor nobody;
  return current != nullptr ? *current : nobody;
}

}  // namespace gyrus
