#pragma once

#include <vector>

#include "base/files.h"

namespace gyrus {

// The models that a path stands for: a model file, a run's model, its folds' models or, for a run of
// `gyrus grade`, those of its HGG and LGG arms. Refuses a run that lacks any of them.
std::vector<Path> find_models(const Path& run_or_file);

}  // namespace gyrus
