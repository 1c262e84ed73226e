#pragma once

#include "base/files.h"

namespace gyrus {

struct ExportOptions {
  Path model;  // a run, a model file, or the name of a built-in model
  Path out;
};

int run_export(const ExportOptions& options);

}  // namespace gyrus
