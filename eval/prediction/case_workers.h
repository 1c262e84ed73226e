#pragma once

#include <cstddef>
#include <vector>

#include "data/layouts/dataset.h"
#include "kernels/device.h"

namespace gyrus {

// How `predict` shares the host's cores among cases. Each worker takes a case from its files to its mask, and
// the workers take turns on the device. So while one has the network, the others read and write.
struct CaseWorkers {
  int count = 1;
  int threads_each = 1;
};

// `room` is how many cases fit in memory at once.
CaseWorkers share_threads(bool on_gpu, int threads, std::size_t room);

// For these cases, with this process's threads and free memory.
CaseWorkers choose_workers(const Device& device, const std::vector<Case>& cases);

}  // namespace gyrus
