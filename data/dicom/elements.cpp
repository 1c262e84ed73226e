#include "data/dicom/elements.h"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <string_view>

namespace gyrus {
namespace {

constexpr Tag kTransferSyntax = 0x00020010, kPixels = 0x7FE00010, kFloatPixels = 0x7FE00008;
constexpr Tag kItem = 0xFFFEE000, kSequenceEnd = 0xFFFEE0DD;
constexpr std::uint32_t kUndefinedLength = 0xFFFFFFFF;
constexpr std::size_t kLongestValue = 256, kWindowBytes = 8192, kDeepest = 64;
constexpr std::size_t kPreambleBytes = 128;

// The sequences in which the enhanced format keeps its agent, timings and geometry.
bool describes_frames(Tag tag) {
  constexpr Tag kSequences[] = {0x52009229, 0x52009230, 0x00180012, 0x00189112, 0x00189114,
                                0x00189115, 0x00209113, 0x00209116, 0x00289110};
  return std::ranges::contains(kSequences, tag);
}

// Reads only the parts of a file that are asked for.
class FileWindow {
 public:
  FileWindow(const Path& path, std::uint64_t size) : file_(path, std::ios::binary), size_(size) {}

  bool is_open() const { return file_.is_open(); }
  std::uint64_t size() const { return size_; }
  // Shorter than `count` at the end of the file. Valid until the next call.
  std::string_view at(std::uint64_t place, std::size_t count) {
    if (place < start_ || place + count > start_ + bytes_.size()) {
      start_ = place;
      bytes_.resize(kWindowBytes);
      file_.clear();
      bytes_.resize(
          file_.seekg(static_cast<std::streamoff>(place)).read(bytes_.data(), kWindowBytes).gcount());
    }
    return std::string_view(bytes_).substr(place - start_, count);
  }

 private:
  std::ifstream file_;
  std::uint64_t size_, start_ = 0;
  std::string bytes_;
};

std::uint32_t number(std::string_view bytes, bool is_big_endian) {
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    value = value << 8 | static_cast<unsigned char>(bytes[is_big_endian ? i : bytes.size() - 1 - i]);
  return value;
}

bool has_type(std::string_view head) {
  return head.size() >= 6 && head[4] >= 'A' && head[4] <= 'Z' && head[5] >= 'A' && head[5] <= 'Z';
}

struct Element {
  Tag tag = 0;
  std::uint32_t length = 0;
  int head_bytes = 8;
  bool is_unknown = false;  // of the type UN, whose elements have no types
};

// Nothing if `head` is too short.
std::optional<Element> parse_head(std::string_view head, bool has_types, bool is_big_endian) {
  if (head.size() < 8) return std::nullopt;
  const auto read = [&](int start, int count) { return number(head.substr(start, count), is_big_endian); };
  const Tag tag = read(0, 2) << 16 | read(2, 2);
  if (!has_types || tag >> 16 == kItem >> 16) return Element{tag, read(4, 4)};
  const std::string type = " " + std::string(head.substr(4, 2)) + " ";
  if (!std::string_view(" OB OD OF OL OV OW SQ SV UC UN UR UT UV ").contains(type))
    return Element{tag, read(6, 2)};
  if (head.size() < 12) return std::nullopt;
  return Element{tag, read(8, 4), 12, type == " UN "};
}

// The data set itself, or a sequence that we are inside.
struct Level {
  std::uint64_t end = UINT64_MAX;
  bool has_types = true;
  bool is_wanted = true;
  bool holds_fragments = false;  // of compressed pixels
};

// The "file meta" group comes first, and says how the rest is encoded.
std::uint64_t read_meta_group(FileWindow& file, std::uint64_t place, DicomElements& found) {
  while (true) {
    const std::string_view head = file.at(place, 12);
    const std::optional<Element> element = parse_head(head, has_type(head), false);
    if (!element || element->tag >> 16 != 2) return place;
    place += element->head_bytes;
    if (element->length <= kLongestValue)
      found.values[element->tag].emplace_back(file.at(place, element->length));
    place += element->length;
  }
}

// Up to the end of the pixels. False if the file ends inside an element.
bool read_data_set(FileWindow& file, std::uint64_t place, DicomElements& found) {
  std::vector<Level> levels{{.has_types = has_type(file.at(place, 6))}};
  while (place < file.size() && levels.size() < kDeepest && !(found.has_pixels && levels.size() == 1)) {
    const Level level = levels.back();
    const std::optional<Element> element =
        parse_head(file.at(place, 12), level.has_types, found.is_big_endian);
    if (!element) return false;
    const auto [tag, length, head_bytes, is_unknown] = *element;
    place += head_bytes;
    const bool is_pixels = tag == kPixels || tag == kFloatPixels;
    if (is_pixels && levels.size() == 1) found.has_pixels = true;

    if (tag >> 16 == kItem >> 16) {
      if (tag == kItem && level.holds_fragments) place += length;
      if (tag == kSequenceEnd && levels.size() > 1) levels.pop_back();
    } else if (length == kUndefinedLength || describes_frames(tag)) {
      levels.push_back({.end = length == kUndefinedLength ? UINT64_MAX : place + length,
                        .has_types = level.has_types && !is_unknown,
                        .is_wanted = level.is_wanted && describes_frames(tag),
                        .holds_fragments = is_pixels});
    } else {
      const Tag group = tag >> 16;
      if (level.is_wanted && length <= kLongestValue && group % 8 == 0 && group > 0 && group <= 0x28 &&
          place + length <= file.size())
        found.values[tag].emplace_back(file.at(place, length));
      place += length;
    }
    while (place >= levels.back().end) levels.pop_back();
  }
  return place <= file.size() && levels.size() == 1;
}

}  // namespace

std::optional<DicomElements> read_elements(const Path& path) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);
  if (error) return std::nullopt;
  FileWindow file(path, size);
  if (!file.is_open()) return std::nullopt;

  // Old files have no preamble, and start with one of the first tags of group 2 or 8.
  const std::string start(file.at(0, kPreambleBytes + 4));
  const bool has_preamble = start.size() == kPreambleBytes + 4 && start.ends_with("DICM");
  if (!has_preamble) {
    const std::optional<Element> first = parse_head(start, has_type(start), false);
    if (!first || (first->tag >> 16 != 2 && first->tag >> 16 != 8) || (first->tag & 0xFFFF) > 0x20 ||
        first->length > kLongestValue)
      return std::nullopt;
  }

  DicomElements found;
  const std::uint64_t place = read_meta_group(file, has_preamble ? start.size() : 0, found);
  const std::string syntax = found.values.contains(kTransferSyntax) ? found.values[kTransferSyntax][0] : "";
  found.is_big_endian = syntax.starts_with("1.2.840.10008.1.2.2");
  if (syntax.starts_with("1.2.840.10008.1.2.1.99")) {
    found.damage = "is deflated as a whole, which dcm2niix cannot read";
  } else if (place >= size || !read_data_set(file, place, found)) {
    found.damage = "is cut short or corrupt";
  }
  return found;
}

}  // namespace gyrus
