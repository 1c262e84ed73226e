#pragma once

#include <string>
#include <string_view>

#include "diagnostics/workloads.h"
#include "nn/compute.h"

// One small training step of a network on a device, as a replayed graph, against the same step on the CPU.
// It shows what trials of single kernels cannot: streams, graph capture, shared memory and the optimiser.
namespace gyrus {

// The result that came nearest to its limit, or went furthest beyond it.
struct StepAgreement {
  std::string result;  // such as "the gradient of stem/weights"
  double error = 0;    // as a share of that result's size, like the limit
  double limit = 1;

  bool passed() const { return error < limit; }
  std::string text() const;
};

StepAgreement compare_step_with_cpu(const Workload& workload, const Compute& compute);

// Does nothing on the CPU, or if this card and build have passed before. Throws UnfitDevice with the reason.
void require_step_matches_cpu(std::string_view workload, const Compute& compute);

}  // namespace gyrus
