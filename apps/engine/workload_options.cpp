#include "apps/engine/workload_options.h"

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
  const std::string_view size = options.size;
  const std::size_t cross = size.find_first_of("xX");
  const int height = parse_side(size.substr(0, cross));
  const int width = cross == std::string_view::npos ? 0 : parse_side(size.substr(cross + 1));
  if (height == 0 || width == 0)
    throw InputError("--size {}: write a height and a width from 1 to {}, as in 192x160", size, kLongestSide);
  return resized(workload, height, width);
}

}  // namespace

ChosenWorkload::ChosenWorkload(const WorkloadOptions& options)
    : workload(sized_workload(options)),
      compute(open_compute(options.device)),
      batch(options.batch),
      seed(options.seed),
      mode(options.infer ? Mode::kInference : Mode::kTraining) {
  if (batch == 0) batch = workload.batch_for(*compute.device);
  if (std::int64_t{batch} * workload.height * workload.width > kMostPixels) {
    throw InputError("a batch of {} images of {}x{} has more than {} pixels. Use a smaller --batch or --size",
                     batch, workload.height, workload.width, kMostPixels);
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
        "a batch of {} images of {}x{} needs {} MB, and the device has {}. Use a smaller --batch or --size",
        batch, workload.height, workload.width, run->peak_bytes() >> 20, compute.device->free_bytes() >> 20);
  }
  run->fill(seed);
  return run;
}

std::string ChosenWorkload::heading() const {
  return fmt::format("{}{}, batch {} of {}x{}, {}, on {}", workload.name,
                     mode == Mode::kTraining ? "" : ", inference", batch, workload.height, workload.width,
                     name_of(compute.precision), compute.device->description());
}

}  // namespace gyrus
