#pragma once

#include <cstddef>
#include <optional>

#include "base/files.h"

namespace gyrus {

// The bytes that this process can still take: the least that the machine, its control groups (as under Slurm
// or in a container) and its `ulimit`s leave. Cached files count as free. `root` holds proc/ and sys/.
std::size_t available_memory(const Path& root = "/");

// Refuses `what` if it needs more than that. Asking first matters: the system grants any allocation, and
// kills the process that then uses it.
void require_memory(std::size_t bytes, const std::string& what);

// The cores' worth of time that the control groups allow, rounded up. Nothing if there is no quota.
std::optional<int> core_quota(const Path& root = "/");

}  // namespace gyrus
