#pragma once

#include <vector>

#include "kernels/device.h"
#include "optim/adam.h"
#include "optim/process_group.h"

namespace gyrus {

// Adds to a training step's launches the averaging of its gradients, running statistics and loss over a
// process group. Each bucket starts as soon as the last kernel that writes it has, and the update waits for
// them all. Kernels are told apart by the addresses that they write, so it does not matter what fusion has
// made of them.
std::vector<Launch> with_exchanges(std::vector<Launch> step, const ParameterStore& store, const Adam& adam,
                                   Averager& averager);

}  // namespace gyrus
