#include "base/memory.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <optional>
#include <sstream>

#include "base/error.h"

namespace gyrus {
namespace {

constexpr std::size_t kUnlimited = SIZE_MAX;

// The number after `key` in a file of lines such as "key 123". With no key, the number that the file starts
// with.
std::optional<std::size_t> number_in(const Path& file, std::string_view key = {}) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::size_t number = 0;
    if (line.starts_with(key) && std::istringstream(line.substr(key.size())) >> number) return number;
  }
  return std::nullopt;
}

std::size_t left_of(std::size_t limit, std::size_t used) { return limit - std::min(limit, used); }

struct GroupFiles {
  const char *limit, *usage, *active_cache, *inactive_cache;
};
constexpr GroupFiles kVersion1{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
                               "total_inactive_file "};
constexpr GroupFiles kVersion2{"memory.max", "memory.current", "active_file ", "inactive_file "};

// Calls visit(folder, is_version_2) for each control group of this process that `controller` limits, and for
// their ancestors: Slurm limits the job, which is an ancestor of the task's own group.
template <class Visit>
void for_each_group(const Path& root, const std::string& controller, const Visit& visit) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, name; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, name);) {
    if (!controllers.empty() && !("," + controllers + ",").contains("," + controller + ",")) continue;
    const Path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller);
    for (Path group = Path(name).relative_path();; group = group.parent_path()) {
      visit(mount / group, controllers.empty());
      if (group.empty()) break;
    }
  }
}

std::size_t left_in_group(const Path& folder, const GroupFiles& files) {
  const auto limit = number_in(folder / files.limit);
  if (!limit) return kUnlimited;
  const auto cache = [&](const char* key) { return number_in(folder / "memory.stat", key).value_or(0); };
  const std::size_t usage = number_in(folder / files.usage).value_or(0);
  return left_of(*limit, left_of(usage, cache(files.active_cache) + cache(files.inactive_cache)));
}

std::size_t left_under_ulimit(const Path& root, int resource, std::string_view used_kilobytes) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kUnlimited;
  return left_of(limit.rlim_cur, number_in(root / "proc/self/status", used_kilobytes).value_or(0) << 10);
}

}  // namespace

std::size_t available_memory(const Path& root) {
  std::size_t left = std::min(
      {number_in(root / "proc/meminfo", "MemAvailable:").value_or(kUnlimited >> 10) << 10,
       left_under_ulimit(root, RLIMIT_DATA, "VmData:"), left_under_ulimit(root, RLIMIT_AS, "VmSize:")});
  for_each_group(root, "memory", [&](const Path& folder, bool is_version_2) {
    left = std::min(left, left_in_group(folder, is_version_2 ? kVersion2 : kVersion1));
  });
  return left;
}

void require_memory(std::size_t bytes, const std::string& what) {
  constexpr std::size_t kWorthAsking = 64 << 20;
  if (bytes < kWorthAsking) return;
  if (const std::size_t free = available_memory(); bytes > free) {
    throw InputError(
        "{}: needs {} MB of memory, and {} MB are free. Give it more, or crop or downsample the scan", what,
        bytes >> 20, free >> 20);
  }
}

std::optional<int> core_quota(const Path& root) {
  std::optional<int> cores;
  for_each_group(root, "cpu", [&](const Path& folder, bool is_version_2) {
    // Microseconds of work in each period. No quota reads "max" in version 2, and -1 in version 1.
    std::int64_t quota = 0, period = 0;
    if (is_version_2) {
      std::ifstream(folder / "cpu.max") >> quota >> period;
    } else {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) return;
    const auto allowed = static_cast<int>((quota + period - 1) / period);
    cores = std::min(cores.value_or(allowed), allowed);
  });
  return cores;
}

}  // namespace gyrus
