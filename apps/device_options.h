#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "nn/compute.h"

namespace gyrus {

struct DeviceOptions {
  std::string device = "auto";
  std::string precision = "auto";  // the device's default_precision()
  int threads = 0;                 // 0: all
  bool fuse = true;
  std::vector<std::string> kernels;  // each OP=NAME
  bool deterministic = false;
  bool autotune = true;
};

Compute open_compute(const DeviceOptions& options);

// Runs a command that reads `options`. If its GPU fails a check, `--device auto` says why and runs it again
// on the CPU, and any other device fails.
int run_on_a_fit_device(DeviceOptions& options, const std::function<int()>& command);

// The names of an op's implementations. An op that has none is refused, as the fault of `option`.
std::set<std::string> implementations_of(const Device& device, const std::string& op,
                                         const std::string& option);

}  // namespace gyrus
