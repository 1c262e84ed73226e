#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/files.h"
#include "nn/arrays.h"

// Gyrus's own HDF5 files. docs/weights.md has the layout.
namespace gyrus {

struct Hdf5Contents;

inline constexpr int kModelFormatVersion = 2;

struct ModelFile {
  std::string description;  // JSON text
  Arrays arrays;
  std::optional<std::int64_t> step;  // a checkpoint's

  bool operator==(const ModelFile&) const = default;
};

// Atomic, and equal contents give equal bytes. Values that are not finite are an Error, and leave an
// existing file as it was.
void write_model_file(const Path& path, const ModelFile& file);

// Refuses, by name, whatever is not a whole and finite model file of a format that this version knows.
ModelFile read_model_file(const Path& path);

// The same in two steps, for a reader that also takes other HDF5 files.
bool is_model_file(const Hdf5Contents& contents);
ModelFile to_model_file(const Path& path, Hdf5Contents&& contents);

}  // namespace gyrus
