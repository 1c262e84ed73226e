#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "base/error.h"
#include "base/files.h"

// For source files only: the library's header is slow to compile.
namespace gyrus {

using OrderedJson = nlohmann::ordered_json;

// NaN becomes null.
inline std::string json_text(const OrderedJson& json) {
  return json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
}

// Returns read(json) for a file that `command` wrote. Refuses one that is damaged or of a newer format.
template <class Read>
auto read_json_file(const Path& path, std::string_view command, int format, Read read) {
  try {
    const auto json = OrderedJson::parse(read_file(path, 1 << 28));
    if (const int found = json.at("format"); found > format) {
      throw InputError("{}: has format {}, and this version reads up to {}. Update Gyrus", path.string(),
                       found, format);
    }
    return read(json);
  } catch (const OrderedJson::exception& error) {
    throw InputError("{}: is not as `{}` writes it: {}. Move it away, or run that again", path.string(),
                     command, error.what());
  }
}

}  // namespace gyrus
