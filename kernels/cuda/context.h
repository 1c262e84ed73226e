#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernels/registry.h"

// What the libraries' handles point to, so that most files need none of their headers.
struct CUstream_st;
struct cublasContext;
struct cudnnContext;

namespace gyrus::cuda {

class ConvPlanner;

// A stream, and the cuDNN and cuBLAS handles that always work on it.
struct Queue {
  CUstream_st* stream = nullptr;
  cublasContext* cublas = nullptr;
  cudnnContext* cudnn = nullptr;
  int* tickets = nullptr;  // kTickets counters on the GPU, which a kernel finds at zero and must leave so
};
inline constexpr int kTickets = 256;

// One way to run a call. Preparing it takes time, and may give nothing.
struct Candidate {
  std::string name;
  std::function<std::optional<Kernel>()> prepare;
};

// What a device gives its kernels when it prepares them.
struct Context {
  static constexpr DTypes kUsualPrecisions{DType::kF32, DType::kBF16, DType::kF16};

  Queue main, side;
  ConvPlanner* planner = nullptr;
  bool deterministic = false;  // a kernel must give the same bits every time

  // For an implementation that is made of other calls: the kernel for one of those. Throws NoEngine.
  std::function<Kernel(const Call&)> prepare_part{};
  // An implementation with several engines returns its best guess, and leaves the rest here to be tried too.
  std::vector<Candidate> other_engines{};

  const Queue& queue(Stream stream) const { return stream == Stream::kMain ? main : side; }
};

using Kernels = Registry<Context>;

// Thrown while preparing a kernel that turns out to have nothing for the call.
class NoEngine : public Error {
 public:
  using Error::Error;
};

}  // namespace gyrus::cuda
