#include "data/cache/cache_folder.h"

#include <fcntl.h>
#include <libdeflate.h>

#include <limits>
#include <map>

#include "base/error.h"

namespace gyrus {
namespace {

namespace fs = std::filesystem;

constexpr const char* kEnding = ".gyrus-cache";
constexpr std::array<char, 8> kMagic{'G', 'Y', 'R', 'U', 'S', 'C', 'E', '1'};

struct Envelope {
  std::array<char, 8> magic = kMagic;
  CacheKey key{};
  std::uint64_t bytes = 0;  // that follow
  std::uint32_t checksum = 0;
  std::array<char, 28> padding{};
};
static_assert(sizeof(Envelope) == 64);

std::optional<Envelope> read_envelope(const OpenFile& file) {
  Envelope envelope;
  if (!file.read(std::as_writable_bytes(std::span(&envelope, 1))) || envelope.magic != kMagic)
    return std::nullopt;
  return envelope;
}

// Only the holder of this file's lock may add or remove entries. It holds their total size, so that adding
// one needs no walk through the folder.
class Ledger {
 public:
  explicit Ledger(const Path& folder) : file_(OpenFile::create(folder / "gyrus-cache.lock", O_RDWR)) {
    file_.lock({.waits = true});
  }
  std::optional<std::uint64_t> total() const {
    std::uint64_t bytes = 0;
    return file_.read(std::as_writable_bytes(std::span(&bytes, 1))) ? std::optional(bytes) : std::nullopt;
  }
  void set_total(std::uint64_t bytes) const { file_.write(std::as_bytes(std::span(&bytes, 1))); }

 private:
  OpenFile file_;
};

// There is one writer at a time, so one name serves, and a killed job's remains are soon overwritten.
Path partial_path(const Path& folder) { return folder / "gyrus-cache.partial"; }

void write_parts(const OpenFile& file, std::initializer_list<std::span<const std::byte>> parts,
                 std::size_t offset) {
  for (const auto part : parts) file.write(part, std::exchange(offset, offset + part.size()));
  file.flush();
}

void write_entry(const Path& path, const Envelope& envelope,
                 std::initializer_list<std::span<const std::byte>> parts) {
  const Path partial = partial_path(path.parent_path());
  try {
    const OpenFile file = OpenFile::create(partial, O_WRONLY | O_TRUNC);
    file.write(std::as_bytes(std::span(&envelope, 1)));
    write_parts(file, parts, sizeof envelope);
    fs::rename(partial, path);
  } catch (const std::exception&) {
    std::error_code absent;
    fs::remove(partial, absent);
    throw;
  }
}

}  // namespace

CacheFolder::CacheFolder(Path path, std::uint64_t limit_bytes) : path_(std::move(path)), limit_(limit_bytes) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) throw InputError("--cache {}: cannot be used as a folder: {}", path_.string(), error.message());
  const Ledger ledger(path_);
  fs::remove(partial_path(path_));
  const std::uint64_t total = shrink_to(std::numeric_limits<std::uint64_t>::max());
  ledger.set_total(total);
  // A tenth of the disk's free space is left for scratch files and for everything else.
  capacity_ = std::min<std::uint64_t>(limit_, total + fs::space(path_).available / 10 * 9);
}

std::optional<SharedArray<std::byte>> CacheFolder::find(const CacheKey& key) const {
  const std::optional<OpenFile> file = OpenFile::existing(entry_path(key), O_RDONLY);
  if (!file || !file->lock({.is_shared = true, .waits = true}) || !file->has_name()) return std::nullopt;
  const std::optional<Envelope> envelope = read_envelope(*file);
  const SharedArray<std::byte> mapped = file->map();
  if (!envelope || envelope->key != key || mapped.size() - sizeof(Envelope) != envelope->bytes)
    return std::nullopt;
  auto bytes = mapped.part<std::byte>(sizeof(Envelope), envelope->bytes);
  if (libdeflate_crc32(0, bytes.data(), bytes.size()) != envelope->checksum) return std::nullopt;
  file->touch();
  return bytes;
}

SharedArray<std::byte> CacheFolder::store(const CacheKey& key,
                                          std::initializer_list<std::span<const std::byte>> parts) const {
  Envelope envelope{.key = key};
  for (const auto part : parts) {
    if (part.empty()) continue;  // libdeflate would take a null pointer as a request to start again
    envelope.bytes += part.size();
    envelope.checksum = libdeflate_crc32(envelope.checksum, part.data(), part.size());
  }
  const std::uint64_t size = sizeof envelope + envelope.bytes;

  const Ledger ledger(path_);
  if (auto found = find(key)) return *found;
  std::uint64_t total = ledger.total().value_or(capacity_);
  if (!may_evict_ && total + size > capacity_) {
    const OpenFile file = OpenFile::scratch(path_);
    write_parts(file, parts, 0);
    return file.map();
  }
  // Making more room than this entry needs spares the next few a walk through the folder.
  if (size <= capacity_ && total > capacity_ - size)
    total = shrink_to(capacity_ - std::max(size, capacity_ / 16));
  if (total + size > capacity_) {
    ledger.set_total(total);
    throw InputError(
        "--cache {}: may hold {:.3g} GB, which leaves no room for {:.3g} GB more beside what running jobs "
        "use. Raise --cache-limit, free the disk, or choose another folder",
        path_.string(), capacity_ / 1e9, size / 1e9);
  }
  ledger.set_total(total + size);
  write_entry(entry_path(key), envelope, parts);
  if (auto found = find(key)) return *found;
  throw Error("{}: does not hold what was written to it. Choose another --cache", entry_path(key).string());
}

CacheFolder CacheFolder::without_eviction() const {
  CacheFolder same = *this;
  same.may_evict_ = false;
  return same;
}

void CacheFolder::trim() const {
  if (!may_evict_) return;
  const Ledger ledger(path_);
  if (ledger.total().value_or(0) > capacity_) ledger.set_total(shrink_to(capacity_));
}

Path CacheFolder::entry_path(const CacheKey& key) const {
  return path_ / fmt::format("{:016x}{:016x}{}", key[0], key[1], kEnding);
}

std::uint64_t CacheFolder::shrink_to(std::uint64_t most) const {
  std::multimap<fs::file_time_type, fs::directory_entry> by_last_use;
  std::uint64_t total = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    if (entry.path().extension() != kEnding) continue;
    const std::optional<OpenFile> file = OpenFile::existing(entry, O_RDONLY);
    const std::optional<Envelope> envelope = file ? read_envelope(*file) : std::nullopt;
    if (!envelope || entry_path(envelope->key).filename() != entry.path().filename()) continue;
    by_last_use.emplace(entry.last_write_time(), entry);
    total += entry.file_size();
  }
  for (const auto& [last_use, entry] : by_last_use) {
    if (total <= most) break;
    // Only a writer gets an exclusive lock.
    const std::optional<OpenFile> file = OpenFile::existing(entry, O_RDWR);
    if (!file || !file->lock({})) continue;
    const std::uint64_t size = entry.file_size();
    if (std::error_code refused; fs::remove(entry, refused)) total -= size;
  }
  return total;
}

}  // namespace gyrus
