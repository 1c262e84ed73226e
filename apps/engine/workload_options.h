#pragma once

#include <memory>
#include <string>

#include "apps/device_options.h"
#include "diagnostics/profiling/isolated_call.h"
#include "diagnostics/workloads.h"

namespace gyrus {

// What `bench` and `explain` share.
struct WorkloadOptions {
  std::string workload;  // its name, or a model file or a run
  int batch = 0;         // 0: the workload's own for this device
  std::string size;      // HxW or DxHxW; empty for the workload's own
  bool infer = false;    // the forward pass alone
  bool json = false;
  std::uint64_t seed = 0;
  DeviceOptions device;
};

// The workload that the options name, with its device.
struct ChosenWorkload {
  explicit ChosenWorkload(const WorkloadOptions& options);

  std::unique_ptr<WorkloadRun> plan(Fusion fusion) const;
  // Planned and filled. Refuses a step that does not fit in the device's memory.
  std::unique_ptr<WorkloadRun> start(Fusion fusion) const;
  // The step to time. Each call that it gives to a plugin's kernel is checked first, and a wrong one throws.
  std::unique_ptr<WorkloadRun> start_checked() const;
  // Takes a first step of a run that has been started, so that every call meets data worth checking on.
  Stepper stepper_for_checks(WorkloadRun& run) const;
  // "compact, batch 4 of 192x192, fp32, on ..."
  std::string heading() const;

  template <class Json>
  Json described() const {
    return {{"workload", name},
            {"network", workload.name},
            {"device", compute.device->description()},
            {"precision", name_of(compute.precision)},
            {"mode", mode == Mode::kTraining ? "training" : "inference"},
            {"batch", batch},
            {"depth", workload.images(batch).d},
            {"height", workload.height},
            {"width", workload.width}};
  }

  std::string name;  // as the user gave it
  Workload workload;
  Compute compute;
  int batch;
  std::uint64_t seed;
  Mode mode;
};

}  // namespace gyrus
