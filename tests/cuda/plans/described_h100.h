#pragma once

#include "base/files.h"
#include "kernels/cuda/conv/conv_plan.h"
#include "kernels/cuda/device/with_kernels.h"
#include "tests/kernels/support/host_device.h"

namespace gyrus::testing {

// Chooses and prepares kernels as an H100 would. They cannot be run.
class DescribedH100 : public cuda::WithKernels<HostDevice> {
 public:
  explicit DescribedH100(cuda::Autotuner* tuner = nullptr) { lend({.planner = &planner_}, tuner); }

  bool is_gpu() const override { return true; }
  std::size_t free_bytes() const override { return std::size_t{78} << 30; }

 private:
  cuda::ConvPlanner planner_{read_file("tests/fixtures/cuda/h100.json", 4096), 90};
};

}  // namespace gyrus::testing
