#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "data/cache/open_file.h"

namespace gyrus {

using CacheKey = std::array<std::uint64_t, 2>;

// Checksummed files under a limit of size, which any number of threads and processes may share. When it is
// full, the entries that were used longest ago go. One that somebody has mapped stays, and so does any file
// that does not begin with the key in its name.
class CacheFolder {
 public:
  CacheFolder(Path path, std::uint64_t limit_bytes);

  const Path& path() const { return path_; }
  std::uint64_t limit() const { return limit_; }
  // What the entries may fill: the limit, or less if the disk has less.
  std::uint64_t capacity() const { return capacity_; }

  // The entry's bytes, which start on 64. Nothing if it is absent or damaged.
  std::optional<SharedArray<std::byte>> find(const CacheKey& key) const;
  // The parts, joined and mapped. If the key has a sound entry by now, that is returned instead.
  SharedArray<std::byte> store(const CacheKey& key,
                               std::initializer_list<std::span<const std::byte>> parts) const;
  // Removes what it can of an excess that a higher limit has left.
  void trim() const;
  // The same folder, but it removes no entry. What it has no room for goes to a file with no name.
  CacheFolder without_eviction() const;

 private:
  Path entry_path(const CacheKey& key) const;
  // Counts the entries' bytes anew, and removes entries until `most` remain. Needs the ledger's lock.
  std::uint64_t shrink_to(std::uint64_t most) const;

  Path path_;
  std::uint64_t limit_, capacity_ = 0;
  bool may_evict_ = true;
};

}  // namespace gyrus
