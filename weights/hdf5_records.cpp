#include "weights/hdf5_records.h"

#include <cstring>
#include <functional>
#include <string_view>
#include <vector>

#include "weights/hdf5_handle.h"

namespace gyrus::hdf5 {
namespace {

// Collects names for H5Lvisit and H5Aiterate, whose information structs differ between versions.
constexpr auto kCollectName = [](hid_t, const char* name, const auto* information, void* names) -> herr_t {
  if constexpr (requires { information->type; }) {
    if (information->type != H5L_TYPE_HARD) return 0;
  }
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
};

class Sender {
 public:
  Sender(std::FILE* stream, std::size_t max_bytes) : stream_(stream), bytes_left_(max_bytes) {}

  template <class... Sequences>
  void record(Record kind, std::string_view path, const Sequences&... sequences) {
    std::fputc(static_cast<int>(kind), stream_);
    sequence(path);
    (sequence(sequences), ...);
  }

  void file(const Path& path, std::span<const unsigned char> bytes) {
    const Handle access(H5Pcreate(H5P_FILE_ACCESS));
    checked(H5Pset_file_locking(access, false, true));  // many cluster file systems have no locks
    if (!bytes.empty()) {
      checked(H5Pset_fapl_core(access, bytes.size(), false));
      checked(
          H5Pset_file_image(access, const_cast<unsigned char*>(bytes.data()), bytes.size()));  // copies them
    }
    const Handle root(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
    attributes(Handle(H5Oopen(root, "/", H5P_DEFAULT)), "");
    std::vector<std::string> paths;
    checked(H5Lvisit(root, H5_INDEX_NAME, H5_ITER_NATIVE, kCollectName, &paths));
    for (const std::string& name : paths) {
      const Handle object(H5Oopen(root, name.c_str(), H5P_DEFAULT));
      const H5I_type_t kind = checked(H5Iget_type(object));
      if (kind == H5I_GROUP) record(Record::kGroup, name);
      if (kind == H5I_DATASET) dataset(object, name);
      attributes(object, name);
    }
  }

 private:
  using Read = std::function<herr_t(hid_t memory_type, void* target)>;

  template <class Sequence>
  void sequence(const Sequence& items) {
    const std::uint64_t length = items.size();
    std::fwrite(&length, sizeof length, 1, stream_);
    if (length > 0) std::fwrite(items.data(), sizeof items[0], length, stream_);
  }

  void dataset(hid_t id, const std::string& path) {
    const Handle creation(H5Dget_create_plist(id));
    if (checked(H5Pget_layout(creation)) == H5D_VIRTUAL || checked(H5Pget_external_count(creation)) != 0)
      throw Error("the values of {} are kept in another file", path);
    values(path, Handle(H5Dget_type(id)), Handle(H5Dget_space(id)), [&](hid_t type, void* target) {
      return H5Dread(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, target);
    });
  }

  void attributes(hid_t owner, const std::string& path) {
    std::vector<std::string> names;
    checked(H5Aiterate2(owner, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, kCollectName, &names));
    for (const std::string& name : names) {
      const Handle id(H5Aopen(owner, name.c_str(), H5P_DEFAULT));
      values(fmt::format("{}@{}", path, name), Handle(H5Aget_type(id)), Handle(H5Aget_space(id)),
             [&](hid_t type, void* target) { return H5Aread(id, type, target); });
    }
  }

  void values(const std::string& path, hid_t type, hid_t space, const Read& read) {
    if (checked(H5Sget_simple_extent_type(space)) == H5S_NULL) return;
    std::vector<hsize_t> axes(checked(H5Sget_simple_extent_ndims(space)));
    checked(H5Sget_simple_extent_dims(space, axes.data(), nullptr));
    const auto all = [&]<class T>(T, hid_t memory_type, std::size_t length = 1) {
      auto size = static_cast<double>(length);  // a double cannot wrap round
      for (const hsize_t axis : axes) size *= static_cast<double>(axis);
      if (!(size * sizeof(T) <= static_cast<double>(bytes_left_)))
        throw Error("{} claims far more values than the file has room for", path);
      std::vector<T> items(static_cast<std::size_t>(size));
      bytes_left_ -= items.size() * sizeof(T);
      if (!items.empty()) checked(read(memory_type, items.data()));
      return items;
    };

    const H5T_class_t kind = checked(H5Tget_class(type));
    if (kind == H5T_FLOAT) record(Record::kFloats, path, axes, all(float{}, H5T_NATIVE_FLOAT));
    if (kind == H5T_INTEGER) record(Record::kIntegers, path, all(std::int64_t{}, H5T_NATIVE_INT64));
    if (kind != H5T_STRING) return;
    if (checked(H5Tis_variable_str(type)) > 0) {
      for (char* text : all(static_cast<char*>(nullptr), type)) {
        record(Record::kText, path, std::string_view(text == nullptr ? "" : text));
        H5free_memory(text);
      }
      return;
    }
    const std::size_t width = H5Tget_size(type);
    if (width == 0) throw Error("the text of {} has no width", path);
    const std::vector<char> letters = all(char{}, type, width);
    for (std::size_t first = 0; first < letters.size(); first += width)
      record(Record::kText, path, std::string_view(&letters[first], strnlen(&letters[first], width)));
  }

  std::FILE* stream_;
  std::size_t bytes_left_;
};

}  // namespace

void send_records(const Path& path, std::span<const unsigned char> bytes, std::size_t max_bytes,
                  std::FILE* stream) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  unsigned plugins = 0;  // restored, since a host such as Python may share this copy of HDF5
  H5PLget_loading_state(&plugins);
  H5PLset_loading_state(0);  // a file may not choose libraries to load
  Sender sender(stream, max_bytes);
  try {
    sender.file(path, bytes);
    sender.record(Record::kEnd, "");
  } catch (const Error& error) {
    sender.record(Record::kFailure, error.what());
  }
  H5PLset_loading_state(plugins);
}

}  // namespace gyrus::hdf5
