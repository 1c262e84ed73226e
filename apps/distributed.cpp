#include "apps/distributed.h"

#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "base/memory.h"
#include "cluster/modules.h"
#include "data/tables/text.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/open_device.h"
#include "training/run/run_folder.h"
#include "weights/child_process.h"

namespace gyrus {
namespace {

// Never deleted: after a failure its destructor could wait for ranks that are gone.
ProcessGroup* joined = nullptr;

template <class Function>
Function* entry_of(const char* module, const char* name) {
  return reinterpret_cast<Function*>(module_entry(module, name));
}

// A launcher may show each rank all of the machine's GPUs, or just its own.
std::string own_device(const std::string& asked, const ProcessGroup& group) {
  if (asked != "auto" && asked != "cuda") return asked;
  int count = 0;
  try {
    count = entry_of<cluster::CountGpus>(cluster::kNcclModule, cluster::kCountGpusEntry)();
  } catch (const Error&) {
    // Opening the device says why there is no GPU. If there is one, joining it says why that fails.
  }
  return count > 0 ? fmt::format("cuda:{}", group.local_rank % count) : asked;
}

// How many ranks may run on the very cores that this one may, as when several are bound to one socket.
int count_sharers(ProcessGroup& group) {
  struct Place {
    char host[256];
    cpu_set_t cores;
  } own{};
  gethostname(own.host, sizeof own.host - 1);
  sched_getaffinity(0, sizeof own.cores, &own.cores);
  const auto hash =
      static_cast<int>(std::hash<std::string_view>()({reinterpret_cast<char*>(&own), sizeof own}) >> 33);
  int sharers = 0;
  for (int rank = 0; rank < group.size; ++rank)
    sharers += group.largest(rank == group.rank ? hash : 0) == hash ? 1 : 0;
  return sharers;
}

Compute open_in_precision_of(const EarlierRun& earlier, DeviceOptions options) {
  Compute compute = open_compute(options);
  if (options.precision != "auto" || earlier.precision.empty() ||
      earlier.precision == name_of(compute.precision))
    return compute;
  options.precision = earlier.precision;
  // A device that lacks it goes on in its own, and the run's folder warns of the change.
  Findings().attempt([&] { compute = open_compute(options); });
  return compute;
}

}  // namespace

int launched_copies() {
  // Open MPI's; MPICH's and Intel's; srun's. SLURM_NTASKS is also set for a batch script, which runs once.
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* text = std::getenv(name)) return parse_integer(text).value_or(1);
  }
  return 1;
}

ProcessGroup& join_process_group(bool alone) {
  const int copies = launched_copies();
  if (alone || copies <= 1) return single_process();
  const auto refusal = [&](std::string_view cause) {
    return InputError(
        "{} copies of this command were launched, and they cannot work together: {}. Launch one, or add "
        "--alone if each has its own work",
        copies, cause);
  };
  try {
    joined = entry_of<cluster::OpenProcessGroup>(cluster::kMpiModule, cluster::kOpenProcessGroupEntry)();
  } catch (const Error& error) {
    throw refusal(error.what());
  }
  if (joined->size != copies) {
    throw refusal(
        fmt::format("MPI has joined {}. With srun give --mpi=pmix; otherwise use the mpirun of the MPI that "
                    "Gyrus was built with",
                    joined->size));
  }
  forbid_forking();
  if (!joined->leads()) mute_log();
  return *joined;
}

int fair_threads(int cores, int sharers, std::optional<int> quota, int neighbours) {
  return std::max(1, std::min(cores / sharers, quota ? *quota / neighbours : cores));
}

Compute open_compute(DeviceOptions options, const ExperimentOptions& run, ProcessGroup& group) {
  const EarlierRun earlier = read_earlier_run(run, group);
  if (group.size == 1) return open_in_precision_of(earlier, options);
  const int threads = fair_threads(omp_get_num_procs(), count_sharers(group), core_quota(), group.local_size);
  if (options.threads == 0 && std::getenv("OMP_NUM_THREADS") == nullptr) cpu::set_threads(threads);
  options.device = own_device(options.device, group);
  Compute compute = open_in_precision_of(earlier, options);
  const bool on_gpu = compute.device->is_gpu();
  if (group.any(on_gpu != group.from_leader(on_gpu)))
    throw InputError("only some of the {} processes have a GPU. Give each one, or use --device cpu",
                     group.size);
  if (on_gpu) {
    try {
      group.averager.reset(
          entry_of<cluster::OpenNccl>(cluster::kNcclModule, cluster::kOpenNcclEntry)(group, *compute.device));
    } catch (const Error& error) {
      throw InputError("the {} processes cannot join their GPUs: {}. Each needs NCCL and a GPU of its own",
                       group.size, error.what());
    }
  }
  return compute;
}

void leave_process_group(int status) {
  if (joined != nullptr) joined->leave(status);
}

}  // namespace gyrus
