#include "weights/model_file.h"

#include <libdeflate.h>

#include <algorithm>
#include <span>

#include "base/finite.h"
#include "weights/child_process.h"
#include "weights/hdf5_handle.h"
#include "weights/hdf5_reader.h"

namespace gyrus {
namespace {

using hdf5::checked;
using hdf5::Handle;

constexpr std::string_view kFormatName = "gyrus";
constexpr std::string_view kArrayFolder = "arrays/";

// Covers all that a reader takes from the file, so that no damage to HDF5's own structures goes unseen.
std::int64_t checksum(const ModelFile& file) {
  std::uint32_t crc = 0;
  const auto add = [&](const auto& items) {
    if (!items.empty()) crc = libdeflate_crc32(crc, items.data(), items.size() * sizeof items[0]);
  };
  add(file.description);
  if (file.step) add(std::to_string(*file.step));
  for (const auto& [name, array] : file.arrays) {
    add(name + to_string(array.shape));
    add(array.values);
  }
  return crc;
}

// The file also holds a checksum of all its bytes, as text that can be found without parsing it: these words,
// and then the CRC-32 of the file with zeros in the place of these eight digits.
constexpr std::string_view kSeal = "crc32 of this gyrus file: ", kBlankDigits = "00000000";

// Writes the digits, and returns whether they were there already. True for a file without the words.
bool seal(std::string& bytes) {
  const std::size_t words = bytes.find(kSeal);
  if (words == std::string::npos) return true;
  const std::size_t place = words + kSeal.size();
  const std::string before = bytes.substr(place, kBlankDigits.size());
  bytes.replace(place, kBlankDigits.size(), kBlankDigits);
  const std::string digits = fmt::format("{:08x}", libdeflate_crc32(0, bytes.data(), bytes.size()));
  bytes.replace(place, digits.size(), digits);
  return digits == before;
}

struct TextType : Handle {
  explicit TextType(std::string_view text) : Handle(H5Tcopy(H5T_C_S1)) {
    checked(H5Tset_size(*this, text.size() + 1));
    checked(H5Tset_cset(*this, H5T_CSET_UTF8));
  }
};

// Builds a file in memory, so that a full disk is write_file's to report.
class FileImage {
 public:
  FileImage() : file_(create()) {
    checked(H5Pset_obj_track_times(groups_, false));
    checked(H5Pset_obj_track_times(datasets_, false));
    attribute("format", TextType(kFormatName), kFormatName.data());
  }

  void add_integer(const char* name, std::int64_t value) { attribute(name, H5T_NATIVE_INT64, &value); }

  void add_text(const std::string& path, const std::string& text) {
    dataset(path, TextType(text), scalar_, text.c_str());
  }

  void add_array(const std::string& path, const Array& array) {
    const auto [n, h, w, c, depth] = array.shape;
    std::vector<std::int64_t> axes{n, h, w, c};
    if (depth != 1) axes.insert(axes.begin() + 1, depth);  // as the values lie: (n, depth, h, w, c)
    if (!fills(axes, array.values.size())) throw Error("{} does not fill its shape", path);
    const std::vector<hsize_t> extent(axes.begin(), axes.end());
    dataset(path, H5T_NATIVE_FLOAT,
            Handle(H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr)),
            array.values.data());
  }

  std::string bytes() const {
    checked(H5Fflush(file_, H5F_SCOPE_GLOBAL));
    std::string result(checked(H5Fget_file_image(file_, nullptr, 0)), '\0');
    checked(H5Fget_file_image(file_, result.data(), result.size()));
    return result;
  }

 private:
  static hid_t create() {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    const Handle access(H5Pcreate(H5P_FILE_ACCESS));
    checked(H5Pset_fapl_core(access, std::size_t{4} << 20, false));
    const Handle creation(H5Pcreate(H5P_FILE_CREATE));
    checked(H5Pset_obj_track_times(creation, false));
    // HDF5 would first read a file of this name, which none can have.
    return H5Fcreate("/dev/null/image", H5F_ACC_TRUNC, creation, access);
  }

  void attribute(const char* name, hid_t type, const void* value) {
    Handle id(H5Acreate2(file_, name, type, scalar_, H5P_DEFAULT, H5P_DEFAULT));
    checked(H5Awrite(id, type, value));
    id.close();
  }

  // Groups that HDF5 made by itself would have its default properties, and from version 2 those stamp the
  // time.
  void create_groups_above(const std::string& path) {
    for (std::size_t end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
      const std::string group = path.substr(0, end);
      if (checked(H5Lexists(file_, group.c_str(), H5P_DEFAULT)) > 0) continue;
      Handle(H5Gcreate2(file_, group.c_str(), H5P_DEFAULT, groups_, H5P_DEFAULT)).close();
    }
  }

  void dataset(const std::string& path, hid_t type, hid_t space, const void* values) {
    create_groups_above(path);
    Handle id(H5Dcreate2(file_, path.c_str(), type, space, H5P_DEFAULT, datasets_, H5P_DEFAULT));
    if (values != nullptr) checked(H5Dwrite(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    id.close();
  }

  Handle file_;
  Handle groups_{H5Pcreate(H5P_GROUP_CREATE)}, datasets_{H5Pcreate(H5P_DATASET_CREATE)};
  Handle scalar_{H5Screate(H5S_SCALAR)};
};

template <class T>
std::optional<T> single(const std::map<std::string, std::vector<T>>& objects, const std::string& path) {
  const auto found = objects.find(path);
  if (found == objects.end() || found->second.size() != 1) return std::nullopt;
  return found->second[0];
}

}  // namespace

void write_model_file(const Path& path, const ModelFile& file) {
  std::string bytes;
  try {
    const auto lock = lock_hdf5();
    FileImage image;
    image.add_integer("format_version", kModelFormatVersion);
    image.add_integer("crc32", checksum(file));
    if (file.step) image.add_integer("step", *file.step);
    image.add_text("seal", fmt::format("{}{}", kSeal, kBlankDigits));
    image.add_text("description", file.description);
    for (const auto& [name, array] : file.arrays) {
      if (!all_finite(array.values)) throw Error("the array {} has values that are not finite", name);
      image.add_array(std::string(kArrayFolder) + name, array);
    }
    bytes = image.bytes();
    seal(bytes);
  } catch (const Error& error) {
    throw Error("{}: was not written: {}", path.string(), error.what());
  }
  write_file(path, bytes);
}

bool is_model_file(const Hdf5Contents& contents) { return single(contents.texts, "@format") == kFormatName; }

ModelFile to_model_file(const Path& path, Hdf5Contents&& contents) {
  const auto damaged = [&](const std::string& part, std::string_view fault) {
    return InputError("{}: is damaged or was edited: {} {}; copy it again", path.string(), part, fault);
  };

  const std::int64_t version = single(contents.integers, "@format_version").value_or(0);
  if (version < 1) throw damaged("format_version", "is missing");
  if (version > kModelFormatVersion) {
    throw InputError("{}: has format version {}, newer than the {} that this Gyrus reads; update Gyrus",
                     path.string(), version, kModelFormatVersion);
  }
  const std::optional<std::string> description = single(contents.texts, "description");
  if (!description) throw damaged("description", "is missing");

  ModelFile file{*description, {}, single(contents.integers, "@step")};
  for (auto& [part, array] : contents.arrays) {
    if (!part.starts_with(kArrayFolder)) continue;
    const std::string name = part.substr(kArrayFolder.size());
    const std::vector<int> axes(array.axes.begin(), array.axes.end());
    const bool has_depth = axes.size() == 5;
    if ((axes.size() != 4 && !has_depth) || !std::ranges::equal(axes, array.axes))
      throw damaged(part, "has a wrong shape");
    if (!all_finite(array.values)) throw damaged(part, "has values that are not finite");
    const auto plane = std::span(axes).last(3);
    const Shape shape{
        .n = axes[0], .h = plane[0], .w = plane[1], .c = plane[2], .d = has_depth ? axes[1] : 1};
    file.arrays[name] = {shape, std::move(array.values)};
  }
  if (single(contents.integers, "@crc32") != checksum(file))
    throw damaged("its checksum", "does not match its contents");
  return file;
}

ModelFile read_model_file(const Path& path) {
  const auto foreign = [&](std::string_view fact) {
    return InputError("{}: is not a Gyrus model file: {}; use one that Gyrus wrote", path.string(), fact);
  };
  if (read_signature(path) != kHdf5Signature) throw foreign("it is not HDF5");
  // A damaged file can crash HDF5. Without a child process to take that, it must not get so far.
  if (std::string bytes = may_fork() ? "" : read_file(path, kMaxWeightBytes); !seal(bytes))
    throw InputError("{}: is damaged or was edited: its checksum does not match its bytes; copy it again",
                     path.string());
  Hdf5Contents contents = read_hdf5(path);
  if (!is_model_file(contents)) throw foreign("it is another program's HDF5");
  return to_model_file(path, std::move(contents));
}

}  // namespace gyrus
