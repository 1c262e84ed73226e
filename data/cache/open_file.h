#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "base/file_lock.h"
#include "base/files.h"
#include "data/shared_array.h"

namespace gyrus {

// A file descriptor, for files that are mapped and that several processes use at once. It follows no link.
class OpenFile {
 public:
  // Nothing if `path` is not a regular file that can be opened. `flags` are open(2)'s.
  static std::optional<OpenFile> existing(const Path& path, int flags);
  static OpenFile create(const Path& path, int flags);
  // A file in `folder` with no name, whose space returns when it is closed and unmapped.
  static OpenFile scratch(const Path& folder);

  OpenFile(OpenFile&& other) noexcept;
  ~OpenFile();

  // Locks last until the file is both closed and unmapped. False if `request` is not to wait, and
  // another holds the lock.
  bool lock(LockRequest request) const;
  // False once it has been removed.
  bool has_name() const;
  // Marks it as modified now.
  void touch() const;

  // From its start. False if it is too short.
  bool read(std::span<std::byte> bytes) const;
  void write(std::span<const std::byte> bytes, std::size_t offset = 0) const;
  // Waits for the disk, after which the system can drop the file's pages whenever memory is short.
  void flush() const;
  SharedArray<std::byte> map() const;

 private:
  OpenFile(int descriptor, Path path) : descriptor_(descriptor), path_(std::move(path)) {}
  void require(bool succeeded, std::string_view action) const;

  int descriptor_;
  Path path_;
};

}  // namespace gyrus
