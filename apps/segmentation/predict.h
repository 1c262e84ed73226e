#pragma once

#include <map>
#include <string>
#include <vector>

#include "apps/device_options.h"
#include "eval/prediction/brain_finder.h"
#include "eval/prediction/ensemble.h"

namespace gyrus {

struct PredictOptions {
  Path data;
  ByChannel<Path> loose_files;  // in place of `data`; empty paths were not given
  std::vector<Path> models;     // none for the built-in one
  Path out;
  Path cases;
  std::string grade;                  // for every case, in place of its own
  std::optional<LabelScheme> labels;  // the values to write, in place of the model's or the layout's
  bool replace = false;
  bool each_grid = false;  // also write each mask on the grids of its case's other images
  RawSettings raw;
  PredictionSettings settings;
  DeviceOptions device;
};

int run_predict(const PredictOptions& options);

}  // namespace gyrus
