#include "diagnostics/profiling/timing.h"

#include <algorithm>

#include "base/random.h"
#include "base/stopwatch.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/ops.h"
#include "nn/transfer.h"

namespace gyrus {
namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// At least `count` runs, and more while the budget lasts.
std::vector<double> time_runs(Device& device, const std::function<void()>& run, int count, double budget) {
  device.synchronize();
  std::vector<double> times;
  for (const Stopwatch total; std::ssize(times) < count || total.seconds() < budget;) {
    const Stopwatch clock;
    run();
    device.synchronize();
    times.push_back(clock.seconds());
  }
  return times;
}

// Those that may be the fastest for a call. A kernel on trial, whose priority is negative, is left out: it
// may be wrong, or take minutes.
std::vector<Kernel> proven_kernels(Device& device, const Call& call) {
  if (device.is_gpu()) {
    // Without --kernel, a GPU races the others by itself.
    const DeviceSettings wishes = device.settings();
    device.configure({});
    const Kernel winner = device.prepare(call);
    device.configure(wishes);
    return {winner};
  }
  std::vector<Kernel> kernels = device.alternatives(call);
  for (const cpu::Kernels::Entry& entry : cpu::Kernels::all()) {
    if (entry.op == call.op && entry.priority < 0)
      std::erase_if(kernels, [&](const Kernel& kernel) { return implementation_of(kernel) == entry.name; });
  }
  return kernels;
}

double peak_flops_per_s(Device& device, DType precision) {
  const int side = device.is_gpu() ? 8192 : 1024, rows = device.is_gpu() ? side : 3 * side;
  std::vector<Memory> memory;
  Random random(0);
  // A GPU multiplies zeros faster than it can real data, since they take less power.
  const auto random_matrix = [&](int height) {
    Operand matrix{precision, {height, 1, 1, side}, side};
    matrix.data = memory.emplace_back(device.allocate(matrix.bytes())).get();
    std::vector<float> values(matrix.shape.size());
    for (float& value : values) value = random.uniform(-1, 1);
    upload_values(device, matrix.data, precision, values);
    return matrix;
  };
  Call call{
      op::Linear::kName, op::Linear{}, {random_matrix(rows), random_matrix(side)}, {random_matrix(rows)}};
  double least = INFINITY;
  for (const Kernel& kernel : proven_kernels(device, call)) {
    const Memory workspace = device.allocate(kernel.workspace_bytes);
    call.workspace = workspace.get();
    least = std::min(least, std::ranges::min(time_runs(device, device.sequence({{kernel, call}}), 3, 0.1)));
  }
  return 2.0 * rows * side * side / least;
}

double copy_bytes_per_s(Device& device) {
  const std::size_t bytes =
      std::min(std::size_t{device.is_gpu() ? 1024U : 256U} << 20, device.free_bytes() / 8);
  const Memory a = device.allocate(bytes), b = device.allocate(bytes);
  device.copy_within(a.get(), b.get(), bytes);  // pages that were never written are all one page of zeros
  const auto copy = [&] { device.copy_within(b.get(), a.get(), bytes); };
  return 2.0 * static_cast<double>(bytes) / std::ranges::min(time_runs(device, copy, 3, 0.1));
}

}  // namespace

LaunchBatch batch_of(Device& device, const Launch& launch) {
  constexpr double kBatchSeconds = 2e-3;
  const double once = device.time_each(std::vector(2, launch)).back();
  const int launches = static_cast<int>(std::clamp(kBatchSeconds / once, 1.0, 200.0));
  LaunchBatch batch{launches, device.sequence(std::vector(launches, launch))};
  batch.run();
  device.synchronize();
  return batch;
}

double seconds_per_launch(Device& device, const Launch& launch, double budget) {
  const LaunchBatch batch = batch_of(device, launch);
  return median(time_runs(device, batch.run, 1, budget)) / batch.launches;
}

std::vector<double> time_steps(Program& program, int rounds) {
  std::vector<Launch> launches;
  for (std::size_t step = 0; step < program.steps().size(); ++step) launches.push_back(program.launch(step));
  std::vector<std::vector<double>> samples(launches.size());
  for (int round = 0; round < rounds; ++round) {
    const std::vector<double> seconds = program.device().time_each(launches);
    for (std::size_t step = 0; step < seconds.size(); ++step) samples[step].push_back(seconds[step]);
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

double Roofline::least_seconds(const Cost& cost) const {
  return std::max(cost.flops / flops_per_s, cost.bytes / bytes_per_s);
}

Roofline measure_roofline(Device& device, DType precision) {
  return {peak_flops_per_s(device, precision), copy_bytes_per_s(device)};
}

std::string to_string(const Roofline& roofline) {
  return fmt::format(
      "Roofline, as measured here: {:.0f} GFLOP/s and {:.1f} GB/s. A kernel passes 100% if it needs fewer\n"
      "multiplications than the direct method, as Winograd's does, or finds its data in a cache.",
      roofline.flops_per_s / 1e9, roofline.bytes_per_s / 1e9);
}

}  // namespace gyrus
