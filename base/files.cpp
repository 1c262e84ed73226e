#include "base/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

#include "base/error.h"

namespace gyrus {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

constexpr std::string_view kPartialSuffix = ".partial";

std::string partial_prefix(const Path& path) { return fmt::format(".{}.", path.filename().string()); }

Path folder_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

std::string with_remedy(int error_number) {
  std::string cause = std::generic_category().message(error_number);
  if (error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG)
    return cause + ". Make room on the disk, and run the same command again";
  if (error_number == EROFS || error_number == EACCES || error_number == EPERM)
    return cause + ". Choose a folder that you can write to";
  return cause;
}

}  // namespace

std::string read_file(const Path& path, std::uintmax_t max_bytes) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw InputError("{}: cannot be read: {}", path.string(), error.message());
  if (size > max_bytes) {
    throw InputError("{}: has {} bytes, and the limit for such a file is {}", path.string(), size, max_bytes);
  }
  std::string bytes(size, '\0');
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file || std::fread(bytes.data(), 1, size, file.get()) != size) {
    throw InputError("{}: cannot be read: {}", path.string(), std::generic_category().message(errno));
  }
  return bytes;
}

void write_file(const Path& path, std::string_view bytes) {
  create_folders_above(path);
  // Process numbers repeat between the machines of a cluster.
  const Path partial = folder_of(path) / fmt::format("{}{:08x}{}", partial_prefix(path),
                                                     std::random_device()(), kPartialSuffix);
  File file(std::fopen(partial.c_str(), "wbxe"));
  if (!file) throw_write_failure(path, errno);
  if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 || std::fclose(file.release()) != 0 ||
      std::rename(partial.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    std::remove(partial.c_str());
    throw_write_failure(path, cause);
  }
  // The new name outlasts a power cut only once its folder is on the disk. Not every file system can do this.
  if (const File folder(std::fopen(folder_of(path).c_str(), "re")); folder) fsync(fileno(folder.get()));
}

void refuse_other_kind(const Path& path, std::string_view beginning, std::string_view kind) {
  std::error_code unreachable;  // writing will say why
  if (!std::filesystem::exists(path, unreachable)) return;
  if (const File file(std::filesystem::is_regular_file(path) ? std::fopen(path.c_str(), "rbe") : nullptr);
      file) {
    std::string start(beginning.size(), '\0');
    if (std::fread(start.data(), 1, start.size(), file.get()) == 0 || start == beginning) return;
  }
  throw InputError("{}: exists and is not {}, so it is not replaced. Choose another name", path.string(),
                   kind);
}

void remove_partial_files(const Path& path) {
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(folder_of(path), gone)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(partial_prefix(path)) && name.ends_with(kPartialSuffix))
      std::filesystem::remove(entry.path(), gone);
  }
}

void create_folders_above(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(folder_of(path), error);
  if (error) throw Error("{}: cannot be created: {}", folder_of(path).string(), with_remedy(error.value()));
}

void throw_write_failure(const Path& path, int error_number) {
  throw Error("{}: cannot be written: {}", path.string(), with_remedy(error_number));
}

}  // namespace gyrus
