#pragma once

#include "apps/device_options.h"
#include "optim/process_group.h"
#include "training/options.h"

// This process's part in a job that mpirun or srun started.
namespace gyrus {

// How many copies of this command the launcher started: 1 for a plain job, or one task of an array.
int launched_copies();

// The process group of those copies, or one of this process alone. Refuses copies that cannot reach one
// another.
ProcessGroup& join_process_group(bool alone);

// Opens the rank's own GPU, if it is to use one, and joins it to the others'. Under `--precision auto`, a
// run that has begun keeps its precision, if this device has it.
Compute open_compute(DeviceOptions options, const ExperimentOptions& run, ProcessGroup& group);

// This process's cores, or fewer under a container's quota. `sharers` processes have those same cores, and
// `neighbours` share the quota.
int fair_threads(int cores, int sharers, std::optional<int> quota, int neighbours);

// Before the process ends, with its exit status.
void leave_process_group(int status);

}  // namespace gyrus
