#include "weights/hdf5_reader.h"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/error.h"
#include "weights/child_process.h"
#include "weights/hdf5_records.h"

namespace gyrus {
namespace {

using hdf5::Record;

constexpr std::size_t kMiB = 1 << 20;

// Checks everything in the stream, since a damaged file may have corrupted the process that sends it.
class Receiver {
 public:
  Receiver(const Path& path, std::FILE* stream, std::size_t max_bytes)
      : path_(path), stream_(stream), bytes_left_(max_bytes) {}

  // False after the last record.
  bool receive(Hdf5Contents& contents) {
    Record kind{};
    read(&kind, sizeof kind);
    const auto name = sequence<std::string>();
    switch (kind) {
      case Record::kGroup:
        contents.groups.insert(name);
        return true;
      case Record::kFloats:
        contents.arrays[name] = array();
        return true;
      case Record::kIntegers:
        contents.integers[name] = sequence<std::vector<std::int64_t>>();
        return true;
      case Record::kText:
        contents.texts[name].push_back(sequence<std::string>());
        return true;
      case Record::kFailure:
        refuse(name);
      case Record::kEnd:
        return false;
    }
    refuse();
  }

 private:
  [[noreturn]] void refuse(std::string_view reason = "the HDF5 library broke down on it") const {
    throw InputError("{}: is cut short or damaged ({}); copy or download it again", path_.string(), reason);
  }

  void read(void* target, std::size_t bytes) {
    if (bytes > bytes_left_) refuse();
    bytes_left_ -= bytes;
    for (std::size_t done = 0; done < bytes;) {
      std::clearerr(stream_);
      done += std::fread(static_cast<char*>(target) + done, 1, bytes - done, stream_);
      if (done < bytes && (std::feof(stream_) != 0 || errno != EINTR)) refuse();
    }
  }

  template <class Sequence>
  Sequence sequence() {
    constexpr std::size_t kItemBytes = sizeof(typename Sequence::value_type);
    std::uint64_t length = 0;
    read(&length, sizeof length);
    if (length > bytes_left_ / kItemBytes) refuse();
    Sequence items(length, 0);
    read(items.data(), length * kItemBytes);
    return items;
  }

  StoredArray array() {
    StoredArray result{sequence<std::vector<std::int64_t>>(), sequence<std::vector<float>>()};
    if (!fills(result.axes, result.values.size())) refuse();
    return result;
  }

  const Path& path_;
  std::FILE* stream_;
  std::size_t bytes_left_;
};

// From the file, or from its `bytes` if there are any.
Hdf5Contents parse(const Path& path, std::size_t size, std::span<const unsigned char> bytes) {
  // Room for half precision and compression, neither of which gains much on trained weights.
  const std::size_t max_bytes = std::min(8 * size + 16 * kMiB, kMaxWeightBytes);
  const ChildLimits limits{.cpu_seconds = static_cast<unsigned>(2 + max_bytes / (32 * kMiB)),
                           .extra_bytes = 2 * max_bytes + 256 * kMiB};
  Hdf5Contents contents;
  const auto produce = [&](std::FILE* stream) { hdf5::send_records(path, bytes, max_bytes, stream); };
  const auto consume = [&](std::FILE* stream) {
    Receiver receiver(path, stream, max_bytes + 16 * kMiB);
    while (receiver.receive(contents)) continue;
  };
  const auto lock = lock_hdf5();
  bytes.empty() ? pipe_from_child(limits, produce, consume) : pipe_within_process(produce, consume);
  return contents;
}

}  // namespace

std::unique_lock<std::mutex> lock_hdf5() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

std::string read_signature(const Path& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  // Reading such a file whole says what is wrong with it.
  if (error || size > kMaxWeightBytes || size < kHdf5Signature.size())
    return read_file(path, kMaxWeightBytes);
  std::string signature(kHdf5Signature.size(), '\0');
  if (std::ifstream(path, std::ios::binary).read(signature.data(), std::ssize(signature))) return signature;
  return read_file(path, kMaxWeightBytes);
}

Hdf5Contents read_hdf5(const Path& path) { return parse(path, std::filesystem::file_size(path), {}); }

Hdf5Contents read_trusted_hdf5(const Path& name, std::span<const unsigned char> bytes) {
  return parse(name, bytes.size(), bytes);
}

}  // namespace gyrus
