#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"

namespace gyrus {

// Keeps what is slow to find out about a machine. Each answer is a small file of its own, so that jobs can
// share the folder without a lock. A file that is damaged or cannot be written only means finding out again.
class DiskCache {
 public:
  // Answers hold for one `machine` and one build of Gyrus. With an empty `root` they last for this object.
  DiskCache(const Path& root, const Path& topic, const std::string& machine);

  // Empty if it is not known.
  const std::string& recall(const std::string& question);
  void remember(const std::string& question, const std::string& answer);
  // Each question on the disk for this machine and build, with its answer on the lines below it.
  std::vector<std::string> entries() const;

 private:
  Path file_of(const std::string& question) const;
  std::string entry_in(const Path& file) const;

  Path folder_;
  std::string heading_;
  std::map<std::string, std::string> answers_;
};

// The two topics: which kernels are fastest, and what has only been checked.
inline constexpr const char *kTimedTopic = "autotune", *kCheckedTopic = "checked";

// `gyrus` under $XDG_CACHE_HOME, or else under ~/.cache. Empty for a user with neither.
Path user_cache_folder();

}  // namespace gyrus
