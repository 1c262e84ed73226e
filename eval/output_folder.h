#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_lock.h"
#include "base/files.h"
#include "data/in_order.h"

namespace gyrus {

// A folder in which a command replaces and removes only what it wrote itself. A hidden ledger holds each such
// file's size and checksum, so a file that the user has since changed is the user's. A file is written under
// a temporary name, entered in the ledger, and only then renamed, so the ledger is right wherever the process
// is killed. Names are relative to the folder.
class OutputFolder {
 public:
  // Refuses, leaving the folder as it was, if one of `names` is somebody else's or another process has it.
  OutputFolder(Path folder, std::string command, const std::vector<std::string>& names);
  ~OutputFolder();

  const Path& path() const { return folder_; }
  // What earlier calls of the command wrote and nobody has changed, in order.
  const std::vector<std::string>& earlier_files() const { return earlier_; }

  // These are thread-safe for different names. `writer` must create the file whose path it is given.
  // The file is written at once, out of sight, and `schedule` says when it gets its name.
  void write(const std::string& name, const std::function<void(const Path&)>& writer,
             const Scheduler& schedule = at_once);
  void write(const std::string& name, std::string_view bytes, const Scheduler& schedule = at_once);
  void remove(const std::string& name);

 private:
  void read_ledger();
  void publish(const std::string& name, const std::string& print);
  bool is_ours(const std::string& name);
  void refuse_foreign(const std::string& name);

  Path folder_;
  std::string command_;
  Path ledger_path_;
  Path staging_;
  std::unique_ptr<FileLock> lock_;
  std::vector<std::string> earlier_;
  std::mutex mutex_;
  std::multimap<std::string, std::string> fingerprints_;  // by name; any of them is ours
};

}  // namespace gyrus
