#pragma once

#include "apps/command.h"
#include "base/files.h"

// The options that several commands have for their data sets.
namespace gyrus {

inline constexpr const char* kDataHelp = "A data set's folder, one case's folder, or a CSV file of paths";
inline constexpr const char* kCasesHelp = "Only the cases in this text file";
inline constexpr const char* kLabelsHelp =
    "What mask values mean, such as liver=1,spleen=2, whole=1-255 or paediatric-2024";

inline void add_slices(CommandLine& line, Path& slices, std::optional<int>& base) {
  CLI::Option* table = line.input("--slices", slices, "Slice labels: a CSV file of case,first,last[,kind]");
  line.input("--slice-base", base, "Whether that file counts slices from 0 or 1")
      ->check(between(0, 1))
      ->needs(table);
}

}  // namespace gyrus
