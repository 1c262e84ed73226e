#pragma once

#include <memory>
#include <stdexcept>
#include <string_view>

#include "kernels/device.h"

namespace gyrus {

// Opens "cpu", "cuda", "cuda:N", or "auto": the first GPU if one works, else the CPU with a line on why.
std::unique_ptr<Device> open_device(std::string_view name);

// A GPU that opened has failed a check of its results, so the work must start again elsewhere. It is no
// Error, since code that catches those goes on with the same device.
class UnfitDevice : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A function of a run-time module, which is found by the program's RPATH and stays loaded. Modules let the
// program start where NVIDIA's or MPI's libraries are absent. Throws Error, saying why, if it cannot be had.
void* module_entry(const char* module_file, const char* entry);

// What the CUDA module exports as gyrus_open_cuda. It throws Error if the GPU cannot be used.
using OpenCuda = Device*(int index);

}  // namespace gyrus
