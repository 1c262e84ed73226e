#pragma once

#include <vector>

#include "base/files.h"

namespace gyrus {

// The plugins that this process has loaded. The program exports this list, so the CUDA module sees it too.
inline std::vector<Path>& plugin_files() {
  static std::vector<Path> files;
  return files;
}

}  // namespace gyrus
