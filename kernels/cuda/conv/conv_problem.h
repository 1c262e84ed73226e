#pragma once

#include <any>
#include <array>
#include <string>
#include <string_view>

#include "kernels/call.h"
#include "kernels/ops.h"

namespace gyrus::cuda {

// A convolution as cuDNN sees it. Any operand after the first three may be absent:
//   output = relu(product(relu(first * scale + shift), second) + addend + bias), and its sums per channel.
struct ConvProblem {
  enum Slot { kFirst, kSecond, kOutput, kBias, kAddend, kScale, kShift, kSums, kSquares, kSlotCount };

  std::string_view op;
  std::any settings;
  std::array<Operand, kSlotCount> operands;
  bool relu = false;
  bool deterministic = false;

  DType precision() const { return operands[kOutput].type; }
  op::ConvGeometry geometry() const;
  // If not, as with a 1x3x3 filter, each slice is an image of its own, and cuDNN gets a 2D convolution.
  bool mixes_slices() const;
};

// Everything that a plan depends on, fit for a message too.
std::string signature(const ConvProblem& problem);

// Of the operands that cuDNN needs in another form than the call's, only the shapes and types are filled in.
ConvProblem problem_of(const Call& call);

}  // namespace gyrus::cuda
