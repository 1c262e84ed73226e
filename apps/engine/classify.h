#pragma once

#include "apps/device_options.h"
#include "base/files.h"

namespace gyrus {

struct ClassifyOptions {
  Path image;
  Path weights;
  bool json = false;
  DeviceOptions device{.precision = "fp32"};
};

int run_classify(const ClassifyOptions& options);

}  // namespace gyrus
