#include "data/images/gzip.h"

#include <libdeflate.h>
#include <sys/mman.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <new>

#include "base/error.h"

namespace gyrus {
namespace {

constexpr std::size_t kBestRatio = 1032;  // DEFLATE cannot shrink anything further
constexpr std::size_t kHugePage = 2 << 20;
constexpr std::size_t kPadding = 1 << 16;  // some writers add bytes after the data

// Unpacks one member by zlib, which is slower, but can drop what lies past `target` and still check its CRC.
// False if it is damaged.
bool inflate_and_drop_rest(std::string_view stream, char* target, std::size_t count) {
  z_stream state{};
  state.next_in = reinterpret_cast<const Bytef*>(stream.data());
  state.avail_in = std::min<std::size_t>(stream.size(), std::numeric_limits<uInt>::max());
  if (inflateInit2(&state, MAX_WBITS + 32) != Z_OK) throw std::bad_alloc();  // gzip or zlib
  int status = Z_OK;
  while (status == Z_OK) {
    // The buffer has kPadding spare bytes after `count`.
    state.next_out = reinterpret_cast<Bytef*>(target + std::min<std::size_t>(state.total_out, count));
    state.avail_out = kPadding;
    status = inflate(&state, Z_NO_FLUSH);
  }
  inflateEnd(&state);
  return status == Z_STREAM_END;
}

}  // namespace

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

// By zlib, because libdeflate cannot stop early.
std::string gunzip_start(std::string_view stream, std::size_t count) {
  std::string start(count, '\0');
  z_stream state{};
  state.next_in = reinterpret_cast<const Bytef*>(stream.data());
  state.avail_in = std::min<std::size_t>(stream.size(), std::numeric_limits<uInt>::max());
  state.next_out = reinterpret_cast<Bytef*>(start.data());
  state.avail_out = count;
  if (inflateInit2(&state, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  while (inflate(&state, Z_SYNC_FLUSH) == Z_STREAM_END && state.avail_out > 0) inflateReset(&state);
  inflateEnd(&state);
  start.resize(count - state.avail_out);
  return start;
}

std::shared_ptr<char> gunzip(std::string_view stream, std::size_t count, const std::string& name) {
  const auto damaged = [&] {
    return InputError(
        "{}: is cut short or corrupt: it does not unpack to the {} bytes that its header claims. "
        "Copy or download it again",
        name, count);
  };
  if (count / kBestRatio > stream.size()) throw damaged();

  // In huge pages: faulting in small ones would take as long as inflating.
  const std::size_t capacity = (count + kPadding + kHugePage - 1) / kHugePage * kHugePage;
  std::shared_ptr<char> bytes(static_cast<char*>(std::aligned_alloc(kHugePage, capacity)), std::free);
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!bytes || !inflater) throw InputError("{}: its {} bytes do not fit in memory", name, count);

  madvise(bytes.get(), capacity - kHugePage, MADV_HUGEPAGE);

  // Parallel compressors write several members.
  for (std::size_t filled = 0; filled < count;) {
    std::size_t used = 0;
    std::size_t made = 0;
    const auto unpack = is_gzip(stream) ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex;
    const auto result = unpack(inflater.get(), stream.data(), stream.size(), bytes.get() + filled,
                               count + kPadding - filled, &used, &made);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE &&
        inflate_and_drop_rest(stream, bytes.get() + filled, count - filled))
      break;
    if (result != LIBDEFLATE_SUCCESS) throw damaged();
    stream.remove_prefix(used);
    filled += made;
  }
  return bytes;
}

std::string gzip(std::string_view bytes) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> deflater(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!deflater) throw std::bad_alloc();
  // Not a string, which would touch every page of a bound that masks come nowhere near.
  const std::size_t bound = libdeflate_gzip_compress_bound(deflater.get(), bytes.size());
  const auto stream = std::make_unique_for_overwrite<char[]>(bound);
  return {stream.get(),
          libdeflate_gzip_compress(deflater.get(), bytes.data(), bytes.size(), stream.get(), bound)};
}

}  // namespace gyrus
