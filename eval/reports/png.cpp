#include "eval/reports/png.h"

#include <libdeflate.h>

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

namespace gyrus {
namespace {

std::string big_endian(std::size_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
          static_cast<char>(value)};
}

void append_chunk(std::string& png, std::string_view kind, std::string_view data) {
  png += big_endian(data.size());
  const std::size_t start = png.size();
  png.append(kind).append(data);
  png += big_endian(libdeflate_crc32(0, &png[start], png.size() - start));
}

std::string compress(const std::vector<std::uint8_t>& bytes) {
  thread_local const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string packed(libdeflate_zlib_compress_bound(compressor.get(), bytes.size()), '\0');
  packed.resize(
      libdeflate_zlib_compress(compressor.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
  return packed;
}

}  // namespace

std::string encode_png(std::span<const std::uint8_t> pixels, int width, int channels) {
  const std::size_t stride = static_cast<std::size_t>(width) * channels, height = pixels.size() / stride;
  // Each row but the first is stored as its difference from the row above, which is PNG's filter 2.
  std::vector<std::uint8_t> rows(height * (stride + 1));
  std::copy_n(pixels.data(), stride, &rows[1]);
  for (std::size_t y = 1; y < height; ++y) {
    const std::uint8_t *const row = &pixels[y * stride], *const above = row - stride;
    std::uint8_t* const to = &rows[y * (stride + 1)];
    to[0] = 2;
#pragma omp simd
    for (std::size_t i = 0; i < stride; ++i) to[i + 1] = row[i] - above[i];
  }
  std::string png = "\x89PNG\r\n\x1a\n";
  const char colour_type = channels == 1 ? 0 : 2;
  append_chunk(png, "IHDR", big_endian(width) + big_endian(height) + std::string{8, colour_type, 0, 0, 0});
  append_chunk(png, "IDAT", compress(rows));
  append_chunk(png, "IEND", "");
  return png;
}

std::string png_address(std::string_view png) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string address = "data:image/png;base64,";
  const std::size_t start = address.size(), groups = (png.size() + 2) / 3;
  address.resize(start + 4 * groups);
  char* digit = &address[start];
  const auto byte = [&](std::size_t i) { return i < png.size() ? static_cast<std::uint8_t>(png[i]) : 0; };
  for (std::size_t i = 0; i < png.size(); i += 3) {
    const int bits = byte(i) << 16 | byte(i + 1) << 8 | byte(i + 2);
    for (const int shift : {18, 12, 6, 0}) *digit++ = kDigits[(bits >> shift) & 63];
  }
  const std::size_t padding = 3 * groups - png.size();
  std::fill_n(digit - padding, padding, '=');
  return address;
}

}  // namespace gyrus
