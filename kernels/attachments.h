#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "base/host_device.h"

namespace gyrus {

// f(x) = x for x > 0, and otherwise negative_slope * x.
enum class Activation : std::uint8_t { kNone, kRelu, kLeakyRelu };

GYRUS_HD constexpr float negative_slope(Activation activation) {
  return activation == Activation::kNone ? 1 : activation == Activation::kLeakyRelu ? 0.01F : 0;
}

// The work that fusion has moved into an op from the ops before and after it. All of it is optional:
//
//   x = input_activation(norm.fwd(inputs[0], input_moments, input_gamma, input_beta))
//   outputs[0] = activation(op(x, ...) + bias + addend)        the "epilogue"
//   output_moments = norm.stats(outputs[0], epsilon)
//
// A convolution pads x after it has been normalised, so the padding stays zero. The addend may share its
// memory with outputs[0]. T is a graph's Tensor, or a call's Operand; either is false when absent.
template <class T>
struct Attachments {
  T input_moments{}, input_gamma{}, input_beta{};
  Activation input_activation = Activation::kRelu;

  T bias{}, addend{};
  Activation activation = Activation::kNone;

  T output_moments{};
  float epsilon = 0;

  bool has_activation() const { return activation != Activation::kNone; }
  bool has_epilogue() const { return bias || addend || has_activation(); }
  bool has_norm() const { return input_moments || output_moments; }

  // The tensors, present or not, for code that treats them all alike.
  auto reads() { return reads_of(*this); }
  auto reads() const { return reads_of(*this); }
  auto writes() { return std::array{&output_moments}; }
  auto writes() const { return std::array{&output_moments}; }

  // The same work, with convert(tensor) in place of each tensor.
  template <class Convert>
  auto converted(const Convert& convert) const {
    Attachments<std::invoke_result_t<Convert, T>> result{
        .input_activation = input_activation, .activation = activation, .epsilon = epsilon};
    for (std::size_t i = 0; i < reads().size(); ++i) *result.reads()[i] = convert(*reads()[i]);
    for (std::size_t i = 0; i < writes().size(); ++i) *result.writes()[i] = convert(*writes()[i]);
    return result;
  }

 private:
  template <class Self>
  static auto reads_of(Self& self) {
    return std::array{&self.bias, &self.addend, &self.input_moments, &self.input_gamma, &self.input_beta};
  }
};

}  // namespace gyrus
