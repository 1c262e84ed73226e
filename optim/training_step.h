#pragma once

#include <functional>

#include "nn/program.h"
#include "optim/adam.h"
#include "optim/process_group.h"

namespace gyrus {

// Records a batch's assembly, the forward pass and the loss. The tensor is the optimiser's op::StepState.
using Objective = std::function<Loss(Graph& graph, Tensor step_state)>;

// One whole step as one program: batch, forward, loss, backward and Adam. In a process group each rank has
// its own batch, and all update by the mean of their gradients.
class TrainingStep {
 public:
  TrainingStep(ParameterStore& store, const Objective& objective, Fusion fusion = Fusion::kOn,
               ProcessGroup& group = single_process());

  // Returns as soon as the step has been handed to the device.
  void run();

  ParameterStore& store() { return store_; }
  ProcessGroup& group() { return group_; }
  Adam& adam() { return adam_; }
  Program& program() { return program_; }
  // Parameters, gradients, moments, activations and workspaces.
  std::size_t peak_bytes() const { return store_.bytes() + adam_.bytes() + program_.arena_bytes(); }

 private:
  Graph& record(const Objective& objective);

  ParameterStore& store_;
  ProcessGroup& group_;
  Adam adam_;
  Graph graph_;
  Program program_;
  std::function<void()> run_distributed_;
};

}  // namespace gyrus
