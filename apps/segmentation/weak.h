#pragma once

#include <optional>
#include <string>

#include "apps/device_options.h"
#include "training/options.h"
#include "training/weak/stages.h"

namespace gyrus {

struct WeakOptions {
  ExperimentOptions experiment;
  DeviceOptions device;
  std::string study = "protocol";
  std::string objective = "ours";  // or "paper"
  int contours = 0;                // 0: the paper's 250, or with --slices all that were drawn
  int contoured_patients = 0;      // 0: any
  double min_tumour = 0;
  StageSettings stages;
};

int run_weak(const WeakOptions& options);

}  // namespace gyrus
