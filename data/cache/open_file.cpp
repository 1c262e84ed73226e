#include "data/cache/open_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace gyrus {
namespace {

// Without O_NONBLOCK, opening a named pipe would wait for ever.
constexpr int kAlways = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

}  // namespace

std::optional<OpenFile> OpenFile::existing(const Path& path, int flags) {
  OpenFile file(open(path.c_str(), flags | kAlways), path);
  struct stat status{};
  if (file.descriptor_ < 0 || fstat(file.descriptor_, &status) != 0 || !S_ISREG(status.st_mode))
    return std::nullopt;
  return file;
}

OpenFile OpenFile::create(const Path& path, int flags) {
  OpenFile file(-1, path);
  file.descriptor_ = open(path.c_str(), flags | O_CREAT | kAlways, 0666);
  file.require(file.descriptor_ >= 0, "written");
  return file;
}

OpenFile OpenFile::scratch(const Path& folder) {
  std::string name = folder / ".gyrus-scratch-XXXXXX";
  OpenFile file(-1, folder);
  file.descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  file.require(file.descriptor_ >= 0 && unlink(name.c_str()) == 0, "written");
  return file;
}

OpenFile::OpenFile(OpenFile&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool OpenFile::lock(LockRequest request) const {
  const FileLock::State state = lock_descriptor(descriptor_, request);
  require(state != FileLock::State::kUnsupported, "locked");
  return state == FileLock::State::kHeld;
}

bool OpenFile::has_name() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 && status.st_nlink > 0;
}

void OpenFile::touch() const { futimens(descriptor_, nullptr); }

bool OpenFile::read(std::span<std::byte> bytes) const {
  return pread(descriptor_, bytes.data(), bytes.size(), 0) == std::ssize(bytes);
}

void OpenFile::write(std::span<const std::byte> bytes, std::size_t offset) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(descriptor_, &bytes[done], bytes.size() - done, offset + done));
    require(count > 0, "written");
    done += count;
  }
}

void OpenFile::flush() const { require(fdatasync(descriptor_) == 0, "written"); }

SharedArray<std::byte> OpenFile::map() const {
  const off_t size = lseek(descriptor_, 0, SEEK_END);
  if (size <= 0) return {};
  void* const start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, 0);
  require(start != MAP_FAILED, "mapped");
  return {{static_cast<const std::byte*>(start), static_cast<std::size_t>(size)},
          std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); })};
}

void OpenFile::require(bool succeeded, std::string_view action) const {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  throw Error("{}: cannot be {}: {}. Choose another --cache", path_.string(), action, cause);
}

}  // namespace gyrus
