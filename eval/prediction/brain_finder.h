#pragma once

#include "data/preparation/raw_steps.h"

namespace gyrus {

// What a user may say about raw scans.
struct RawSettings {
  bool always_registers = false;
  Path brain_masks;               // as in RawOptions
  ByChannel<std::string> series;  // as in ChannelHints
};

// The built-in `brain` model is loaded for the first head, and runs on the CPU.
std::shared_ptr<const RawOptions> raw_options(const RawSettings& settings);

// From now on these cases are stripped when they are read, if they need it.
void allow_raw_scans(std::vector<Case>& cases, const RawSettings& settings = {});

}  // namespace gyrus
