#pragma once

#include "data/cache/cache_folder.h"
#include "data/preparation/scan.h"

namespace gyrus {

// What load_scan gives, with the same findings, but mapped from the cache. It is made and stored first unless
// the cache has it for the same settings and for files of the same content, wherever they were.
Scan load_cached_scan(const CacheFolder& cache, const Case& scan_case, const Preprocessing& preprocessing,
                      const std::optional<LabelScheme>& scheme, Findings& findings);

}  // namespace gyrus
