#pragma once

#include <compare>
#include <string>

#include "nn/program.h"

// Planned steps in words and pictures.
namespace gyrus {

// A call in words. Two calls with the same text are the same problem for a kernel.
struct CallText {
  std::string op;
  std::string shapes;  // "2x8x8x16 32x3x3x16 -> 2x8x8x32 p1"; a view is "2x8x8x16/64"
  std::string fused;   // "norm_in bias add relu stats"

  auto operator<=>(const CallText&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

CallText describe(const Node& node);

// The program for Graphviz: a box for each step, and an arrow for each tensor between two.
std::string dot_graph(const Program& program);

}  // namespace gyrus
