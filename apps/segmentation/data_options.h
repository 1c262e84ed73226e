#pragma once

#include "apps/command.h"
#include "base/error.h"
#include "base/files.h"
#include "data/tables/text.h"
#include "eval/prediction/brain_finder.h"

// The options that several commands have for their data sets.
namespace gyrus {

inline constexpr const char* kDataHelp = "A data set's folder, one case's folder, or a CSV file of paths";
inline constexpr const char* kCasesHelp = "Only the cases in this text file";
inline constexpr const char* kLabelsHelp =
    "What mask values mean, such as liver=1,spleen=2, whole=1-255 or paediatric-2024";

// Text such as "flair=12,t1ce=gad".
inline ByChannel<std::string> parse_series(const std::string& text) {
  ByChannel<std::string> series;
  for (const std::string& part : split(text, ",")) {
    const std::vector<std::string> sides = split(part, "=");
    if (sides.size() != 2 || !series.emplace(channel_name(sides[0]), sides[1]).second)
      throw InputError("--series {}: must name each modality once, as in flair=12,t1ce=gad", text);
  }
  return series;
}

inline void add_raw_scans(CommandLine& line, RawSettings& raw) {
  line.input("--series", line.parsed(raw.series, parse_series),
             "DICOM series by number or a part of the description, such as flair=12,t1=none");
  line.input("--brain-mask", raw.brain_masks,
             "Strip skulls with this mask, or a folder of CASE_brain.nii.gz, and not by the built-in model");
  line.input_flag("--register", raw.always_registers, "Register even stripped images that share a grid");
}

inline void add_slices(CommandLine& line, Path& slices, std::optional<int>& base) {
  CLI::Option* table = line.input("--slices", slices, "Slice labels: a CSV file of case,first,last[,kind]");
  line.input("--slice-base", base, "Whether that file counts slices from 0 or 1")
      ->check(between(0, 1))
      ->needs(table);
}

}  // namespace gyrus
