#include "eval/prediction/case_workers.h"

#include <omp.h>

#include <algorithm>

#include "base/memory.h"
#include "data/findings.h"
#include "data/images/mask.h"

namespace gyrus {
namespace {

constexpr int kMostGpuWorkers = 8;
constexpr int kMostCpuWorkers = 2;  // one reads or writes while the other has the network
// A generous bound for each voxel of a case's image: four channels, the logits and every map, as floats.
constexpr std::size_t kBytesPerVoxel = 128;
constexpr std::int64_t kLargeSeriesVoxels = 512 * 512 * 200;

std::size_t cases_that_fit(const std::vector<Case>& cases) {
  std::int64_t largest = 1;
  for (const Case& scan_case : cases) {
    // A DICOM series shows its grid only once it is converted.
    if (!scan_case.images.empty() && scan_case.images.begin()->second.source) {
      largest = std::max(largest, kLargeSeriesVoxels);
      continue;
    }
    Findings reported_later;
    reported_later.attempt([&] { largest = std::max(largest, case_grid(scan_case).voxel_count()); });
  }
  return available_memory() / kBytesPerVoxel / largest;
}

}  // namespace

CaseWorkers share_threads(bool on_gpu, int threads, std::size_t room) {
  const int wanted = std::min(threads, on_gpu ? kMostGpuWorkers : kMostCpuWorkers);
  const auto count = static_cast<int>(std::clamp<std::size_t>(room, 1, wanted));
  // On a CPU, the worker that has the network needs every core.
  return {count, on_gpu ? threads / count : threads};
}

CaseWorkers choose_workers(const Device& device, const std::vector<Case>& cases) {
  const CaseWorkers most = share_threads(device.is_gpu(), omp_get_max_threads(), cases.size());
  if (most.count == 1) return most;
  return share_threads(device.is_gpu(), omp_get_max_threads(), std::min(cases.size(), cases_that_fit(cases)));
}

}  // namespace gyrus
