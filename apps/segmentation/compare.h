#pragma once

#include <cstdint>

#include "base/files.h"

namespace gyrus {

struct CompareOptions {
  Path a;  // an evaluation's folder, or its cases.csv
  Path b;
  Path cases;
  bool json = false;
  std::uint64_t seed = 0;
};

int run_compare(const CompareOptions& options);

}  // namespace gyrus
