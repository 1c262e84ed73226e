#pragma once

#include <string>
#include <string_view>

namespace gyrus {

// Text made safe for an element or a quoted attribute of HTML or SVG.
inline std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (!std::string_view("&<>\"'").contains(character)) {
      escaped += character;
    } else {
      escaped += "&#" + std::to_string(character) + ";";
    }
  }
  return escaped;
}

}  // namespace gyrus
