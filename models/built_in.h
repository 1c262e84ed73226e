#pragma once

#include <optional>
#include <span>
#include <string>

#include "weights/model_file.h"

// The models of weights/*.h5, which are compiled into the library: "glioma" and "brain".
namespace gyrus {

// What stands for a built-in model wherever a model file's path would.
Path built_in_path(std::string_view name);

// The same for the name of one, unless a file or folder has that name. Any other path is left as it is.
Path resolve_model_name(const Path& given);

// The bytes of its file. Nothing for any other path.
std::optional<std::span<const unsigned char>> built_in_file(const Path& path);

// As read_model_file, for a built-in model too.
ModelFile read_any_model_file(const Path& path);

// Differs whenever its file does.
std::string built_in_identity(std::string_view name);

}  // namespace gyrus
