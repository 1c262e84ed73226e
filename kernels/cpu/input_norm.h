#pragma once

#include "kernels/cpu/words.h"
#include "kernels/ops.h"

namespace gyrus::cpu {

// For bf16, in two instructions. It loses bits where the mean is large, but none that bf16 would keep.
template <int W>
struct ScaleShiftRelu {
  Pack<W> slope, offset;

  GYRUS_HD Pack<W> operator()(const Pack<W>& x) const { return max_with_zero(x * slope + offset); }
};

// The normalisation and ReLU that a call may attach to its input. False when there is none.
class InputNorm {
 public:
  InputNorm() = default;
  explicit InputNorm(const Call& call)
      : moments_(call.fused.input_moments), gamma_(call.fused.input_gamma), beta_(call.fused.input_beta) {}
  GYRUS_HD explicit operator bool() const { return static_cast<bool>(moments_); }

  // The function from x to relu(norm(x)) for `count` channels, with its constants in registers.
  template <int W, class T = float>
  GYRUS_HD auto at(int channel, int count = W) const {
    const auto read = [&] GYRUS_BODY(const portable::View<float>& source, int row) {
      return load_first<W>(source.address(row, channel), count);
    };
    const auto mean = read(moments_, op::kMean), shift = read(beta_, 0);
    const auto slope = read(moments_, op::kInverseDeviation) * read(gamma_, 0);
    if constexpr (std::is_same_v<T, float>) {
      return [=] GYRUS_BODY(const Pack<W>& x) { return relu((x - mean) * slope + shift); };
    } else {
      return ScaleShiftRelu<W>{slope, shift - mean * slope};
    }
  }

 private:
  portable::View<float> moments_{{}}, gamma_{{}}, beta_{{}};
};

}  // namespace gyrus::cpu
