#include "eval/output_folder.h"

#include <libdeflate.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <random>
#include <utility>

#include "base/error.h"

namespace gyrus {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMostBytes = std::uintmax_t{1} << 34;

std::string fingerprint(const Path& file) {
  const std::string bytes = read_file(file, kMostBytes);
  return fmt::format("{}:{:08x}", bytes.size(), libdeflate_crc32(0, bytes.data(), bytes.size()));
}

std::string ledger_line(const std::string& name, const std::string& print) {
  return print + " " + name + "\n";
}

void create_folder(const Path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw InputError("{}: cannot be made a folder: {}. Choose another --out", folder.string(),
                     error.message());
  }
}

}  // namespace

OutputFolder::OutputFolder(Path folder, std::string command, const std::vector<std::string>& names)
    : folder_(std::move(folder)),
      command_(std::move(command)),
      ledger_path_(folder_ / (".gyrus-" + command_) / "files.txt"),
      staging_(ledger_path_.parent_path() / fmt::format("staging-{:08x}", std::random_device()())) {
  create_folder(folder_);
  const Path hidden = ledger_path_.parent_path();
  const auto refuse_any_foreign = [&] {
    for (const std::string& name : names) refuse_foreign(name);
  };
  // The lock is a file, and a refused --out must be left without a trace.
  if (!fs::exists(hidden)) refuse_any_foreign();
  create_folder(hidden);
  lock_ = std::make_unique<FileLock>(hidden / "lock");
  const FileLock::State state = lock_->try_lock();
  if (state == FileLock::State::kTaken) {
    throw InputError("{}: another process is writing there. Wait for it, or choose another --out",
                     folder_.string());
  }
  read_ledger();
  refuse_any_foreign();

  // On a file system without locks, another staging folder may be that of a running job.
  for (const Path& entry :
       state == FileLock::State::kHeld ? fs::directory_iterator(hidden) : fs::directory_iterator()) {
    if (std::error_code error; entry.filename().string().starts_with("staging")) fs::remove_all(entry, error);
  }
  create_folder(staging_);
  std::string ledger;
  for (const auto& [name, print] : fingerprints_) {
    ledger += ledger_line(name, print);
    earlier_.push_back(name);
  }
  write_file(ledger_path_, ledger);
}

OutputFolder::~OutputFolder() {
  std::error_code left_for_the_next_call;
  fs::remove_all(staging_, left_for_the_next_call);
}

// Keeps only the lines that are still true, which a line cut short never is.
void OutputFolder::read_ledger() {
  std::ifstream ledger(ledger_path_);
  for (std::string print, name; std::getline(ledger, print, ' ') && std::getline(ledger, name);) {
    const Path relative(name);
    const bool inside =
        relative.is_relative() && std::find(relative.begin(), relative.end(), "..") == relative.end();
    if (inside && !fingerprints_.contains(name) && fs::is_regular_file(fs::symlink_status(folder_ / name)) &&
        fingerprint(folder_ / name) == print) {
      fingerprints_.emplace(name, print);
    }
  }
}

bool OutputFolder::is_ours(const std::string& name) {
  const std::lock_guard guard(mutex_);
  const auto [first, last] = fingerprints_.equal_range(name);
  if (first == last || !fs::is_regular_file(fs::symlink_status(folder_ / name))) return false;
  const std::string print = fingerprint(folder_ / name);
  return std::any_of(first, last, [&](const auto& entry) { return entry.second == print; });
}

void OutputFolder::refuse_foreign(const std::string& name) {
  const Path file = folder_ / name;
  const Path parent = file.parent_path();
  const bool blocked = fs::exists(fs::symlink_status(parent)) && !fs::is_directory(parent);
  if (!blocked && (!fs::exists(fs::symlink_status(file)) || is_ours(name))) return;
  throw InputError(
      "{}: is in the way, and `{}` did not write it or it has been changed since. Choose another --out, or "
      "move it",
      (blocked ? parent : file).string(), command_);
}

void OutputFolder::write(const std::string& name, const std::function<void(const Path&)>& writer,
                         const Scheduler& schedule) {
  writer(staging_ / name);
  schedule([this, name, print = fingerprint(staging_ / name)] { publish(name, print); });
}

void OutputFolder::publish(const std::string& name, const std::string& print) {
  refuse_foreign(name);

  const std::lock_guard guard(mutex_);
  if (!(std::ofstream(ledger_path_, std::ios::app) << ledger_line(name, print) << std::flush))
    throw_write_failure(ledger_path_, errno);
  fingerprints_.emplace(name, print);
  const Path file = folder_ / name;
  create_folder(file.parent_path());
  std::error_code error;
  fs::rename(staging_ / name, file, error);
  if (error) throw_write_failure(file, error.value());
}

void OutputFolder::write(const std::string& name, std::string_view bytes, const Scheduler& schedule) {
  write(name, [&](const Path& file) { write_file(file, bytes); }, schedule);
}

void OutputFolder::remove(const std::string& name) {
  if (!is_ours(name)) return;
  std::error_code error;
  fs::remove(folder_ / name, error);
  if (error) throw Error("{}: cannot be removed: {}", (folder_ / name).string(), error.message());
}

}  // namespace gyrus
