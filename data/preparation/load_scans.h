#pragma once

#include <optional>
#include <vector>

#include "data/cache/cache_folder.h"
#include "data/preparation/scan.h"

namespace gyrus {

// In parallel, with progress: into memory, or mapped from `cache`. One InputError lists every case that
// failed. Cases that will not all fit are refused as soon as the first few show it.
std::vector<Scan> load_scans(const std::vector<Case>& cases, const Preprocessing& preprocessing,
                             const std::optional<LabelScheme>& scheme,
                             const std::optional<CacheFolder>& cache = std::nullopt);

}  // namespace gyrus
