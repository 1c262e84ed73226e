#include "models/built_in.h"

#include <fmt/format.h>
#include <libdeflate.h>

#include "weights/hdf5_reader.h"

namespace gyrus {
namespace {

// #embed is of C23 and C++26, and GCC offers it in C++23 too.
constexpr unsigned char kGlioma[] = {
#embed "../weights/glioma.h5"
};
constexpr unsigned char kBrain[] = {
#embed "../weights/brain.h5"
};

}  // namespace

Path built_in_path(std::string_view name) { return fmt::format("built-in:{}", name); }

Path resolve_model_name(const Path& given) {
  const Path built_in = built_in_path(given.string());
  return built_in_file(built_in) && !std::filesystem::exists(given) ? built_in : given;
}

std::optional<std::span<const unsigned char>> built_in_file(const Path& path) {
  if (path == built_in_path("glioma")) return kGlioma;
  if (path == built_in_path("brain")) return kBrain;
  return std::nullopt;
}

ModelFile read_any_model_file(const Path& path) {
  const auto bytes = built_in_file(path);
  return bytes ? to_model_file(path, read_trusted_hdf5(path, *bytes)) : read_model_file(path);
}

std::string built_in_identity(std::string_view name) {
  const std::span bytes = built_in_file(built_in_path(name)).value();
  return fmt::format("{:08x}", libdeflate_crc32(0, bytes.data(), bytes.size()));
}

}  // namespace gyrus
