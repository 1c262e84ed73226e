#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

// A DICOM file is a list of elements: a tag (group and number), perhaps a type ("VR"), a length and a value.
// A "sequence" is an element whose value is more such lists. See part 5 of the standard, section 7.
namespace gyrus {

using Tag = std::uint32_t;  // (0018,0080) is 0x00180080

struct DicomElements {
  // The short values of the public groups that describe an image. A tag has one for each frame that gives it.
  std::map<Tag, std::vector<std::string>> values;
  bool is_big_endian = false;
  bool has_pixels = false;
  std::string damage;  // such as "is cut short"
};

// Nothing if the file does not begin as DICOM does. Does not read the pixels, but checks that they are there.
std::optional<DicomElements> read_elements(const Path& path);

}  // namespace gyrus
