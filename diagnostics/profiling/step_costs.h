#pragma once

#include <cstddef>
#include <vector>

#include "nn/program.h"

// What a program will cost, from its plan alone: nothing here runs or allocates.
namespace gyrus {

struct Cost {
  int launches = 0;  // prepared kernels; one may start several of a GPU's
  double flops = 0;  // of matrix work, as the direct method would do it
  double bytes = 0;  // the least that can move: each operand once, or twice if it is updated

  Cost& operator+=(const Cost& other) {
    return *this = {launches + other.launches, flops + other.flops, bytes + other.bytes};
  }
};

// Whether the node reads this output of its own before it writes it, as Adam does the weights.
bool updates(const Node& node, Tensor output);

Cost cost_of(const Node& node);
Cost totals_of(const Program& program);

// For each step, how much of the arena is in use while it runs.
std::vector<std::size_t> live_bytes(const Program& program);

}  // namespace gyrus
