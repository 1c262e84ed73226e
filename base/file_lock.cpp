#include "base/file_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace gyrus {

FileLock::FileLock(const Path& path) {
  create_folders_above(path);
  descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) throw_write_failure(path, errno);
}

FileLock::~FileLock() { close(descriptor_); }

FileLock::State FileLock::try_lock() { return lock_descriptor(descriptor_, {}); }

FileLock::State FileLock::wait() { return lock_descriptor(descriptor_, {.waits = true}); }

FileLock::State lock_descriptor(int descriptor, LockRequest request) {
  using State = FileLock::State;
  struct flock whole_file{};
  whole_file.l_type = request.is_shared ? F_RDLCK : F_WRLCK;
  while (fcntl(descriptor, request.waits ? F_OFD_SETLKW : F_OFD_SETLK, &whole_file) != 0) {
    if (errno == EACCES || errno == EAGAIN) return State::kTaken;
    if (errno != EINTR) return State::kUnsupported;
  }
  return State::kHeld;
}

}  // namespace gyrus
