#pragma once

#include <vector>

#include "kernels/device.h"
#include "optim/adam.h"
#include "optim/process_group.h"

namespace gyrus {

// Adds to a training step's launches the averaging of its gradients, running statistics and loss over a
// process group. They are sent in "buckets". Each starts as soon as the last kernel that writes it has been
// queued, so that sending overlaps the rest of the backward pass, and Adam waits for them all. That kernel is
// found by the addresses that it writes, so fusion does not matter.
std::vector<Launch> with_exchanges(std::vector<Launch> step, const ParameterStore& store, const Adam& adam,
                                   Averager& averager);

}  // namespace gyrus
