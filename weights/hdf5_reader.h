#pragma once

#include <mutex>
#include <set>
#include <span>
#include <string_view>

#include "base/files.h"
#include "weights/stored_array.h"

namespace gyrus {

// What an HDF5 file holds, by paths without the leading slash. An attribute's path is its owner's, "@" and
// its name. Floating-point values of any width become floats.
struct Hdf5Contents {
  std::set<std::string> groups;
  StoredArrays arrays;
  std::map<std::string, std::vector<std::int64_t>> integers;
  std::map<std::string, std::vector<std::string>> texts;
};

inline constexpr std::string_view kHdf5Signature = "\x89HDF\r\n\x1a\n";

// Most builds of HDF5 are not thread-safe, and a fork must not copy any of them in the middle of a call.
std::unique_lock<std::mutex> lock_hdf5();

// A file's first bytes, as many as that signature has. Refuses a file that is unreadable or too large.
std::string read_signature(const Path& path);

// The HDF5 library crashes or hangs on some damaged files, so it parses in a child process with limits on
// time and memory. Links and data that lead out of the file are never followed.
Hdf5Contents read_hdf5(const Path& path);

// For the bytes of a file that is known to be sound, which are parsed in this process.
Hdf5Contents read_trusted_hdf5(const Path& name, std::span<const unsigned char> bytes);

}  // namespace gyrus
