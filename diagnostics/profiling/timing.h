#pragma once

#include <functional>
#include <string>
#include <vector>

#include "diagnostics/profiling/step_costs.h"

namespace gyrus {

// One launch, repeated for long enough to hide the cost of starting and waiting. A GPU replays it as a graph.
struct LaunchBatch {
  int launches = 0;
  std::function<void()> run;
};
// It has been run once already.
LaunchBatch batch_of(Device& device, const Launch& launch);

// The median over the batches that fit in about `budget` seconds.
double seconds_per_launch(Device& device, const Launch& launch, double budget);

// The seconds that each step takes in its place in the program, as medians over `rounds` runs.
std::vector<double> time_steps(Program& program, int rounds);

// The two limits of a device, as measured on it.
struct Roofline {
  double flops_per_s = 0;  // of its fastest kernel for a large matrix product
  double bytes_per_s = 0;  // read plus written, by a copy too large for any cache

  // The time that the tighter limit allows.
  double least_seconds(const Cost& cost) const;
};

// Takes about half a second.
Roofline measure_roofline(Device& device, DType precision);
// With a note on how a kernel can pass it.
std::string to_string(const Roofline& roofline);

}  // namespace gyrus
