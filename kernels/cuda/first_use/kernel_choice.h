#pragma once

#include "kernels/cuda/context.h"
#include "kernels/cuda/first_use/autotuner.h"

namespace gyrus::cuda {

// Prepares a call with one of the registered implementations. With a tuner, that is the one which wins its
// trials; without one, or for a call that cannot be put on trial, the first that has an engine. Throws
// NoEngine if none remains.
Kernel choose_kernel(const Call& call, Context context, const DeviceSettings& settings, Autotuner* tuner);

}  // namespace gyrus::cuda
