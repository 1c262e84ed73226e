#pragma once

#include <string>

#include "apps/device_options.h"
#include "training/options.h"

namespace gyrus {

struct TrainOptions {
  ExperimentOptions experiment;
  DeviceOptions device;
  std::string grade;  // inject, hgg, lgg, or empty to ignore it
};

int run_train(const TrainOptions& options);

}  // namespace gyrus
