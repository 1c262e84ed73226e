#pragma once

#include <cstdint>

#include "apps/device_options.h"
#include "base/files.h"

namespace gyrus {

struct DemoOptions {
  Path data;  // empty: phantoms
  Path out;
  Path cases;
  std::string labels;
  int steps = 0;  // 0: as many as fit the demo's time
  std::uint64_t seed = 0;
  DeviceOptions device;
};

int run_demo(const DemoOptions& options);

}  // namespace gyrus
