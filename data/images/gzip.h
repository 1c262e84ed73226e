#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace gyrus {

bool is_gzip(std::string_view bytes);

// Up to `count` bytes from the start of a stream, which may be cut short.
std::string gunzip_start(std::string_view stream, std::size_t count);

// The first `count` bytes of a whole gzip or zlib stream. Refuses, as `name`, one that is corrupt or shorter.
std::shared_ptr<char> gunzip(std::string_view stream, std::size_t count, const std::string& name);

std::string gzip(std::string_view bytes);

}  // namespace gyrus
