#pragma once

#include <cstddef>
#include <cstdio>
#include <functional>

namespace gyrus {

struct ChildLimits {
  unsigned cpu_seconds;
  std::size_t extra_bytes;  // of address space, beyond what the process has now
};

// Runs `produce` in a silent copy of this process and `consume` here, joined by a pipe. If the copy throws,
// crashes or passes a limit, `consume` just meets the end of the stream.
void pipe_from_child(const ChildLimits& limits, const std::function<void(std::FILE*)>& produce,
                     const std::function<void(std::FILE*)>& consume);

// The same in this process, with no limits: `produce` runs to its end before `consume` starts.
void pipe_within_process(const std::function<void(std::FILE*)>& produce,
                         const std::function<void(std::FILE*)>& consume);

// Neither MPI's transports nor a host such as Python's threads are sure to survive a fork. From this call on,
// `produce` runs in this process, with no limits, before `consume` does.
void forbid_forking();
bool may_fork();

}  // namespace gyrus
