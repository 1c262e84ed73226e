#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/task.h"

namespace gyrus {

// What a model says of each voxel of a scan (z, y, x).
struct ModelMarks {
  std::vector<float> logits;  // of the foreground as a whole
  // The voxel's class, given that it is foreground; kAnyForeground where the model is unsure of that.
  std::vector<std::uint8_t> classes;
};

// `logits` is (voxel, target).
ModelMarks read_marks(const Task& task, std::vector<float> logits);

}  // namespace gyrus
