#pragma once

#include "base/files.h"

namespace gyrus {

// A lock between processes, which the system releases however its holder ends. It is a record lock on an
// open file description (fcntl's F_OFD_SETLK), which reaches across NFS.
class FileLock {
 public:
  enum class State : std::uint8_t { kHeld, kTaken, kUnsupported };

  // Creates the file, which stays, and the folders above it.
  explicit FileLock(const Path& path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  // kTaken: by another holder. kUnsupported: by the file system.
  State try_lock();
  State wait();

 private:
  int descriptor_;
};

struct LockRequest {
  bool is_shared = false;  // with other readers; else the file must be open for writing
  bool waits = false;
};

// The same lock on a file that is open already. It lasts until the file is both closed and unmapped.
FileLock::State lock_descriptor(int descriptor, LockRequest request);

}  // namespace gyrus
