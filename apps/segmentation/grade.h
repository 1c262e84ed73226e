#pragma once

#include "apps/device_options.h"
#include "training/options.h"

namespace gyrus {

struct GradeOptions {
  ExperimentOptions experiment;
  DeviceOptions device;
  int curve_points = 4;
};

int run_grade(const GradeOptions& options);

}  // namespace gyrus
