#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/images/nifti_header.h"
#include "data/images/segments.h"

// What NRRD and MetaImage share: lines of text that describe an array, and then that array or a file's name.
namespace gyrus {

struct TextHeader {
  NiftiHeader image;
  Path voxel_file;
  std::int64_t start = 0;  // of the voxels in that file, in bytes; -1 if they are its last bytes
  bool is_compressed = false;
  std::int64_t unpacked_start = 0;  // bytes to pass over after unpacking
  int frame_axis = 3;               // how many spatial axes vary faster than the frame does
  std::vector<Segment> segments;
};

// A header's values, by keys in lower case without spaces.
struct HeaderFields {
  std::string name;  // the file's, for messages
  std::map<std::string, std::string> values;

  bool has(const std::string& key) const { return values.contains(key); }
  std::string text(const std::string& key) const { return has(key) ? values.at(key) : ""; }
  // Exactly `count` numbers, between spaces, commas or brackets. Without `usual`, the field must be there.
  std::vector<double> numbers(const std::string& key, std::size_t count,
                              const std::optional<std::vector<double>>& usual = {}) const;
  std::int64_t integer(const std::string& key, std::int64_t least, std::int64_t most,
                       std::optional<double> usual = {}) const;
};

// As much of a file as a header may fill.
std::string read_header_text(const Path& path);

// Sets the size, frames and shape from the length of each stored axis.
void set_shape(TextHeader& header, const std::vector<double>& lengths, const std::string& name);
void set_type(TextHeader& header, int nifti_datatype);
// For a header that names another file as its voxels.
void set_voxel_file(TextHeader& header, const Path& own, const std::string& named);

std::shared_ptr<const Image> read_voxels(const TextHeader& header);

}  // namespace gyrus
