#pragma once

#include "kernels/device.h"
#include "optim/process_group.h"

// MPI and NCCL are reached through modules that are loaded on demand, so the program starts where they are
// absent. These are the functions that the modules export. They throw Error.
namespace gyrus::cluster {

inline constexpr const char* kMpiModule = "libgyrus_mpi.so";
// Starts MPI. The process group's averager is for the host's memory.
inline constexpr const char* kOpenProcessGroupEntry = "gyrus_open_process_group";
using OpenProcessGroup = ProcessGroup*();

inline constexpr const char* kNcclModule = "libgyrus_nccl.so";
// The GPUs that this process can see.
inline constexpr const char* kCountGpusEntry = "gyrus_count_gpus";
using CountGpus = int();
// Every rank calls it, with its own GPU.
inline constexpr const char* kOpenNcclEntry = "gyrus_open_nccl";
using OpenNccl = Averager*(ProcessGroup& group, Device& gpu);

}  // namespace gyrus::cluster
