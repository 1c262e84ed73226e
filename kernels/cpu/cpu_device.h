#pragma once

#include <memory>
#include <string>

#include "kernels/device.h"
#include "kernels/registry.h"

namespace gyrus::cpu {

// The CPU's kernels share no state; this type only tells their registry from the GPU's.
struct Context {
  static constexpr DTypes kUsualPrecisions{DType::kF32};
};
using Kernels = Registry<Context>;

std::unique_ptr<Device> open_device();

// For every parallel loop of the process, oneDNN's included.
void set_threads(int count);

}  // namespace gyrus::cpu
