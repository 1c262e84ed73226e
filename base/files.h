#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace gyrus {

using Path = std::filesystem::path;

// The whole file. Refuses one that is missing, unreadable or larger than `max_bytes`.
std::string read_file(const Path& path, std::uintmax_t max_bytes);

// Creates the folders above `path` and replaces it atomically: a reader sees the old file or the new one,
// also after a power cut.
void write_file(const Path& path, std::string_view bytes);

// For a file that the user names as an output. Refuses one that exists, unless it is empty or begins as
// `kind` of file does.
void refuse_other_kind(const Path& path, std::string_view beginning, std::string_view kind);

// Removes what processes that were killed while they wrote `path` have left. No other may be writing it now.
void remove_partial_files(const Path& path);

void create_folders_above(const Path& path);

// An Error with the cause that an errno stands for and, for a full disk or a read-only folder, what to do.
[[noreturn]] void throw_write_failure(const Path& path, int error_number);

}  // namespace gyrus
