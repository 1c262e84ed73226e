#pragma once

#include "base/files.h"

namespace gyrus {

struct ImportOptions {
  Path file;
  Path out;
};

int run_import(const ImportOptions& options);

}  // namespace gyrus
