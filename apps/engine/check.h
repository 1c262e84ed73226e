#pragma once

#include "apps/device_options.h"
#include "base/files.h"

namespace gyrus {

struct CheckOptions {
  Path report = "gyrus-check.txt";
  DeviceOptions device;
};

int run_check(const CheckOptions& options);

}  // namespace gyrus
