#pragma once

#include <span>
#include <vector>

#include "nn/graph.h"

namespace gyrus {

// Where the backward pass starts: a tensor, and the loss's gradient with respect to it.
struct Seed {
  Tensor tensor, gradient;
};

// A loss op computes its gradient together with its value, so a loss comes with the seeds of the backward
// pass.
struct Loss {
  Tensor value;  // (1, 1, 1, 1), fp32
  std::vector<Seed> seeds;
};

// Appends the backward pass to the graph. Returns the gradient of each trainable tensor that the seeds reach.
std::vector<Seed> differentiate(Graph& graph, std::span<const Seed> seeds);

}  // namespace gyrus
