#include "base/disk_cache.h"

#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/plugin_files.h"

namespace gyrus {
namespace {

constexpr std::uintmax_t kMostFileBytes = 1 << 16;
constexpr std::string_view kEnding = "\nend\n";  // a file that was cut short lacks it

std::string stamp_of(const char* file) {
  struct stat status{};
  stat(file, &status);
  return fmt::format(" {}@{}", status.st_size, status.st_mtime);
}

// The sizes and dates of the program, its GPU module and any plugins, which every new build changes.
std::string build_stamp() {
  std::string stamp = "build" + stamp_of("/proc/self/exe");
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* text) {
        if (Path(library->dlpi_name).filename() == "libgyrus_cuda.so")
          *static_cast<std::string*>(text) += stamp_of(library->dlpi_name);
        return 0;
      },
      &stamp);
  for (const Path& plugin : plugin_files()) stamp += stamp_of(plugin.c_str());
  return stamp;
}

}  // namespace

DiskCache::DiskCache(const Path& root, const Path& topic, const std::string& machine)
    : folder_(root.empty() ? root : root / topic),
      heading_(fmt::format("{}\n{}\n", machine, build_stamp())) {}

Path DiskCache::file_of(const std::string& question) const {
  return folder_ / fmt::format("{:016x}.txt", std::hash<std::string>()(heading_ + question));
}

// A file is the heading, the entry and the ending. Empty for any other.
std::string DiskCache::entry_in(const Path& file) const {
  try {
    std::string text = read_file(file, kMostFileBytes);
    if (!text.ends_with(kEnding)) return {};
    text.resize(text.size() - kEnding.size());
    return text.starts_with(heading_) ? text.substr(heading_.size()) : "";
  } catch (const Error&) {
    return {};
  }
}

const std::string& DiskCache::recall(const std::string& question) {
  const auto [known, is_new] = answers_.try_emplace(question);
  if (is_new && !folder_.empty()) {
    const std::string entry = entry_in(file_of(question));
    if (entry.starts_with(question + "\n")) known->second = entry.substr(question.size() + 1);
  }
  return known->second;
}

void DiskCache::remember(const std::string& question, const std::string& answer) {
  answers_[question] = answer;
  if (folder_.empty()) return;
  try {
    write_file(file_of(question), fmt::format("{}{}\n{}{}", heading_, question, answer, kEnding));
  } catch (const Error&) {
    // The next run will find out again.
  }
}

std::vector<std::string> DiskCache::entries() const {
  std::vector<std::string> found;
  std::error_code absent;
  for (const auto& file : std::filesystem::directory_iterator(folder_, absent)) {
    if (std::string entry = entry_in(file.path()); !entry.empty()) found.push_back(std::move(entry));
  }
  std::ranges::sort(found);
  return found;
}

Path user_cache_folder() {
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return Path(value == nullptr ? "" : value);
  };
  if (const Path caches = variable("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "gyrus";
  const Path home = variable("HOME");
  return home.is_absolute() ? home / ".cache/gyrus" : Path();
}

}  // namespace gyrus
