#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "data/preparation/scan.h"

namespace gyrus {

// Where a mask came from. It stands in the mask's own header, so the two cannot part when a process is
// killed.
struct MaskStamp {
  std::uint32_t settings = 0;  // a checksum of the model, its options and the labels
  // One for each of kModalities, which other channels share; 0 for one that was not read.
  std::array<std::uint64_t, kModalities.size()> images{};
  bool is_seen = false;
  bool is_whole_only = false;  // the case had no T1ce, so the mask has no core or enhancing tumour

  static MaskStamp of(std::uint32_t settings, const Scan& scan, bool is_seen);
  // Nothing for a file that is absent, or that another program or Gyrus 0.2.0 wrote.
  static std::optional<MaskStamp> read(const Path& mask);
  // For NiftiHeader::description.
  std::string text() const;

  // Whether a modality that both were made from differs, or one model was given none of the same.
  bool is_of_other_scans(const MaskStamp& other) const;
};

}  // namespace gyrus
