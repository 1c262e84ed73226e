#include "apps/engine/workload_options.h"

#include <algorithm>
#include <charconv>

#include "diagnostics/step_check.h"

namespace gyrus {
namespace {

constexpr int kLongestSide = 8192;
constexpr std::int64_t kMostPixels = std::int64_t{1} << 28;  // of a batch; kernels count pixels in an int

// 0 unless the whole text is a side.
int parse_side(std::string_view text) {
  int side = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), side).ptr == text.end();
  return is_number && side > 0 && side <= kLongestSide ? side : 0;
}

Workload sized_workload(const WorkloadOptions& options) {
  const Workload& workload = find_workload(options.workload);
  if (options.size.empty()) return workload;
  std::vector<int> sides;
  const std::string_view size = options.size;
  for (std::size_t start = 0; start <= size.size();) {
    const std::size_t end = std::min(size.find_first_of("xX", start), size.size());
    sides.push_back(parse_side(size.substr(start, end - start)));
    start = end + 1;
  }
  const bool is_3d = workload.depth != 0;
  if (sides.size() != (is_3d ? 3 : 2) || std::ranges::contains(sides, 0)) {
    throw InputError("--size {}: write {}a height and a width from 1 to {}, as in {}", size,
                     is_3d ? "a depth, " : "", kLongestSide, is_3d ? "32x48x32" : "192x160");
  }
  return is_3d ? resized(workload, sides[1], sides[2], sides[0]) : resized(workload, sides[0], sides[1]);
}

}  // namespace

ChosenWorkload::ChosenWorkload(const WorkloadOptions& options)
    : workload(sized_workload(options)),
      compute(open_compute(options.device)),
      batch(options.batch),
      seed(options.seed),
      mode(options.infer ? Mode::kInference : Mode::kTraining) {
  if (batch == 0) batch = workload.batch_for(*compute.device);
  if (1.0 * batch * std::max(workload.depth, 1) * workload.height * workload.width > kMostPixels) {
    throw InputError("a batch of {} images of {} has more than {} pixels. Use a smaller --batch or --size",
                     batch, workload.size_text(), kMostPixels);
  }
  require_step_matches_cpu(workload.name, compute);
}

std::unique_ptr<WorkloadRun> ChosenWorkload::plan(Fusion fusion) const {
  return std::make_unique<WorkloadRun>(workload, *compute.device, compute.precision, batch, fusion, mode);
}

std::unique_ptr<WorkloadRun> ChosenWorkload::start(Fusion fusion) const {
  auto run = plan(fusion);
  if (run->program().arena_bytes() > compute.device->free_bytes()) {
    throw InputError(
        "a batch of {} images of {} needs {} MB, and the device has {}. Use a smaller --batch or --size",
        batch, workload.size_text(), run->peak_bytes() >> 20, compute.device->free_bytes() >> 20);
  }
  run->fill(seed);
  return run;
}

std::string ChosenWorkload::heading() const {
  return fmt::format("{}{}, batch {} of {}, {}, on {}", workload.name,
                     mode == Mode::kTraining ? "" : ", inference", batch, workload.size_text(),
                     name_of(compute.precision), compute.device->description());
}

}  // namespace gyrus
