#include "data/images/text_header.h"

#include <nifti2_io.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/memory.h"
#include "data/images/gzip.h"
#include "data/images/stored_rows.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr std::uintmax_t kMaxHeaderBytes = 1 << 20;

class StoredImage : public Image {
 public:
  StoredImage(NiftiHeader header, std::shared_ptr<char> voxels)
      : header_(std::move(header)), voxels_(std::move(voxels)) {}

  const ImageHeader& header() const override { return header_; }
  void read_row(int y, int z, int frame, float* values) const override {
    convert_row(voxels_.get() + row_offset(header_, y, z, frame), header_, values);
  }
  bool row_is_zero(int y, int z, int frame) const override {
    return is_zero_row(voxels_.get() + row_offset(header_, y, z, frame), header_);
  }

 private:
  NiftiHeader header_;
  std::shared_ptr<char> voxels_;  // (frame, z, y, x)
};

std::shared_ptr<char> share(std::string bytes, std::size_t start) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  return {owner, owner->data() + start};
}

// From (outer, frame, inner) to (frame, outer, inner).
std::shared_ptr<char> put_frames_first(const char* stored, const TextHeader& header) {
  const NiftiHeader& image = header.image;
  std::int64_t inner = image.voxel_bytes;
  for (int a = 0; a < header.frame_axis; ++a) inner *= image.grid.size[a];
  const std::int64_t outer = image.data_bytes() / inner / image.frames;
  std::string sorted(image.data_bytes(), '\0');
  for (std::int64_t i = 0; i < outer; ++i) {
    for (int frame = 0; frame < image.frames; ++frame, stored += inner)
      std::memcpy(&sorted[(frame * outer + i) * inner], stored, inner);
  }
  return share(std::move(sorted), 0);
}

}  // namespace

std::vector<double> HeaderFields::numbers(const std::string& key, std::size_t count,
                                          const std::optional<std::vector<double>>& usual) const {
  if (!has(key) && usual) return *usual;
  if (!has(key)) throw InputError("{}: is cut short or corrupt: its header has no {}", name, key);
  std::vector<double> found;
  const std::vector<std::string> words = split(text(key), " \t,()");
  for (const std::string& word : words) {
    double value = 0;
    const char* const end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data() + (word[0] == '+' ? 1 : 0), end, value);
    if (error == std::errc() && stop == end) found.push_back(value);
  }
  if (found.size() != count || words.size() != count)
    throw InputError("{}: is corrupt: its header's {} should be {} numbers", name, key, count);
  return found;
}

std::int64_t HeaderFields::integer(const std::string& key, std::int64_t least, std::int64_t most,
                                   std::optional<double> usual) const {
  const double value = !has(key) && usual ? *usual : numbers(key, 1)[0];
  if (!(value >= static_cast<double>(least) && value <= static_cast<double>(most)) ||
      value != std::floor(value))
    throw InputError("{}: its header's {} is {}, and must be from {} to {}", name, key, value, least, most);
  return static_cast<std::int64_t>(value);
}

std::string read_header_text(const Path& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw InputError("{}: cannot be read: {}", path.string(), error.message());
  std::string start(std::min(size, kMaxHeaderBytes), '\0');
  if (!std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)))
    throw InputError("{}: cannot be read: {}", path.string(), std::generic_category().message(errno));
  return start;
}

void set_shape(TextHeader& header, const std::vector<double>& lengths, const std::string& name) {
  NiftiHeader& image = header.image;
  image.grid.size = {1, 1, 1};
  double voxels = 1;
  for (int a = 0, spatial = 0; a < std::ssize(lengths); ++a) {
    if (!(lengths[a] >= 1) || lengths[a] != std::floor(lengths[a]))
      throw InputError("{}: is corrupt: its header claims an axis of {} voxels", name, lengths[a]);
    voxels *= lengths[a];
    if (voxels >= kMaxVoxels)
      throw InputError("{}: its header claims 2^31 voxels or more, which is too many", name);
    image.shape.push_back(static_cast<int>(lengths[a]));
    (a == header.frame_axis || spatial == 3 ? image.frames : image.grid.size[spatial++]) *= image.shape[a];
  }
}

void set_type(TextHeader& header, int nifti_datatype) {
  int swap_bytes = 0;
  header.image.datatype = nifti_datatype;
  nifti_datatype_sizes(nifti_datatype, &header.image.voxel_bytes, &swap_bytes);
}

void set_voxel_file(TextHeader& header, const Path& own, const std::string& named) {
  if (named == "LIST" || named.starts_with("LIST ") || (named.contains('%') && named.contains(' ')))
    throw InputError("{}: has a file for each slice. Save it as one file", own.string());
  header.voxel_file = own.parent_path() / named;
  header.start = 0;
  if (std::error_code ignored; !std::filesystem::is_regular_file(header.voxel_file, ignored)) {
    throw InputError("{}: is only a header, and its voxels, {}, are not beside it", own.string(),
                     named.substr(0, utf8_length(named)));
  }
}

std::shared_ptr<const Image> read_voxels(const TextHeader& header) {
  const std::string name = header.voxel_file.string();
  const std::size_t needed = header.image.data_bytes();
  const bool is_interleaved = header.image.frames > 1 && header.frame_axis < 3;
  require_memory(needed * (is_interleaved ? 2 : 1) + header.unpacked_start, name);

  std::string bytes = read_file(header.voxel_file, kMaxImageFileBytes);
  const std::size_t least = std::max<std::int64_t>(header.start, 0) + (header.is_compressed ? 0 : needed);
  if (bytes.size() < least) {
    throw InputError("{}: is cut short: it has {} bytes, and its header claims {}. Copy or download it again",
                     name, bytes.size(), least);
  }
  std::shared_ptr<char> voxels;
  if (header.is_compressed) {
    const std::string_view stream = std::string_view(bytes).substr(least);
    const auto unpacked = gunzip(stream, needed + header.unpacked_start, name);
    voxels = {unpacked, unpacked.get() + header.unpacked_start};
  } else {
    const std::size_t start = header.start < 0 ? bytes.size() - needed : header.start;
    voxels = share(std::move(bytes), start);
  }
  if (is_interleaved) voxels = put_frames_first(voxels.get(), header);
  return std::make_shared<StoredImage>(header.image, std::move(voxels));
}

}  // namespace gyrus
