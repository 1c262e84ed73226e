#pragma once

#include "kernels/cpu/words.h"
#include "kernels/ops.h"

namespace gyrus::cpu {

// relu(x * slope + offset), in two instructions. Where the mean is large this rounds more than (x - mean) *
// slope would, but only in bits that bf16 drops anyway.
template <int W>
struct ScaleShiftRelu {
  Pack<W> slope, offset;

  GYRUS_HD Pack<W> operator()(const Pack<W>& x) const { return max_with_zero(x * slope + offset); }
};

// activation(norm(x)) for any activation.
template <int W, class T>
struct NormAndActivation {
  Pack<W> mean, slope, shift;  // in bf16 the shift includes the mean, as above
  float negative_slope;

  GYRUS_HD Pack<W> operator()(const Pack<W>& x) const {
    const Pack<W> y = (std::is_same_v<T, float> ? x - mean : x) * slope + shift,
                  below_zero = y * negative_slope;
    return if_greater(y, below_zero, y, below_zero);
  }
};

// The normalisation and activation that a call may attach to its input. False when there is none.
class InputNorm {
 public:
  InputNorm() = default;
  explicit InputNorm(const Attachments<Operand>& fused)
      : moments_(fused.input_moments),
        gamma_(fused.input_gamma),
        beta_(fused.input_beta),
        activation_(fused.input_activation) {}
  GYRUS_HD explicit operator bool() const { return static_cast<bool>(moments_); }

  // The function from x to relu(batch_norm(x)) for `count` channels, with its constants in registers.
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

  // The same for one sample, with batch or instance norm and any activation.
  template <int W, class T>
  GYRUS_HD NormAndActivation<W, T> of_sample(int sample, int channel, int count) const {
    const int first_row = moments_.shape.n > 1 ? sample * op::kMomentCount : 0;
    const auto mean = load_first<W>(moments_.address(first_row + op::kMean, channel), count);
    const auto slope = load_first<W>(moments_.address(first_row + op::kInverseDeviation, channel), count) *
                       load_first<W>(gamma_.address(0, channel), count);
    const auto shift = load_first<W>(beta_.address(0, channel), count);
    return {mean, slope, std::is_same_v<T, float> ? shift : shift - mean * slope,
            negative_slope(activation_)};
  }

 private:
  portable::View<float> moments_{{}}, gamma_{{}}, beta_{{}};
  Activation activation_ = Activation::kRelu;
};

}  // namespace gyrus::cpu
