#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "nn/compute.h"

// Which call each kernel is timed on. It is derived from planned graphs, so a new kernel needs no listing.
namespace gyrus::benchmarks {

// A graph, planned.
struct Stage {
  std::shared_ptr<void> owner;
  Program* program;
  std::function<void()> fill;  // gives it data, and runs it once
};

struct Scene {
  std::string name;
  std::function<Stage()> plan;
  DType precision;
  bool is_ladder = false;
};

struct KernelBenchmark {
  std::shared_ptr<const Scene> scene;
  std::size_t step;
  KernelName kernel;

  // "kernels/conv.wgrad/winograd/compact" or "ladders/adam/rung2_fused"
  std::string name() const;
};

// Both lists go scene by scene, and `compute` must outlive them.
std::vector<KernelBenchmark> ladder_benchmarks(const Compute& compute);
// Each implementation on the costliest call that it accepts in each workload; and one that no workload uses,
// on the first other graph that has a call for it. A CPU's kernel for another precision gets that one.
std::vector<KernelBenchmark> kernel_benchmarks(const Compute& compute);

// Rungs aside.
std::vector<KernelName> lacking_benchmarks(const Device& device,
                                           const std::vector<KernelBenchmark>& benchmarks);

}  // namespace gyrus::benchmarks
