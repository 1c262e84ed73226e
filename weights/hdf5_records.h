#pragma once

#include <cstdint>
#include <cstdio>
#include <span>

#include "base/files.h"

// The stream from the process that parses an HDF5 file to the one that wants its contents.
namespace gyrus::hdf5 {

// A record is its kind, a path, and what the comment lists. A sequence is its length and its elements.
enum class Record : std::uint8_t {
  kGroup,
  kFloats,    // axes, values
  kIntegers,  // values
  kText,      // one of the object's strings
  kFailure,   // the reason stands in place of the path
  kEnd,
};

// Parses the file in this process, from `bytes` if there are any. What it unpacks to may not pass
// `max_bytes`.
void send_records(const Path& path, std::span<const unsigned char> bytes, std::size_t max_bytes,
                  std::FILE* stream);

}  // namespace gyrus::hdf5
