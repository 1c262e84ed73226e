#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/cuda/context.h"
#include "kernels/cuda/conv/conv_problem.h"

// The three convolution ops as cuDNN graphs. Only conv_plan.cpp sees cudnn-frontend, which is slow to
// compile.
namespace gyrus::cuda {

// What cuDNN is told of every operand's address.
inline constexpr int kCudnnAlignment = 16;

// One engine, set up for one problem's shapes and layouts.
struct ConvPlan {
  std::function<void(const ConvProblem&, void* workspace, cudnnContext*)> execute;
  std::size_t workspace_bytes = 0;
};

struct ConvEngine {
  std::string name;  // cuDNN's number for it, with its knobs
  bool has_tensor_cores = false;
  std::function<std::optional<ConvPlan>()> build;
};

class ConvPlanner {
 public:
  // For the GPU behind a handle.
  explicit ConvPlanner(cudnnContext* handle) : handle_(handle) {}
  // For a GPU that need not be there, from cuDNN's JSON description of it. Such plans cannot be executed.
  ConvPlanner(std::string description, int sm_version)
      : description_(std::move(description)), sm_version_(sm_version) {}

  // The best guess first, which is known to build. Throws NoEngine with cuDNN's reason if there is none. Both
  // outcomes are remembered.
  const std::vector<ConvEngine>& engines(const ConvProblem& problem);

 private:
  std::vector<ConvEngine> ask_cudnn(const ConvProblem& problem) const;

  cudnnContext* handle_ = nullptr;
  std::string description_;
  int sm_version_ = 0;
  std::map<std::string, std::vector<ConvEngine>> engines_;
  std::map<std::string, std::string> refusals_;
};

}  // namespace gyrus::cuda
