#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cuda/context.h"
#include "kernels/device.h"

namespace gyrus::cuda {

// Such as gamma, or a batch's moments: fp32, with a few rows of one value for each channel.
bool is_per_channel(const Operand& operand);

// The kernels that write a trial's data and read its results, so that no large tensor visits the host. They
// are plain loops that share no code with the kernels on trial.
class Probe {
 public:
  // An operand's buffer has this many elements more, in which a kernel that overruns it leaves a trace.
  static constexpr int kMargin = 256;
  static constexpr int kMostSums = 1 << 16;
  static constexpr std::size_t kScratchBytes = kMostSums * sizeof(double);

  Probe(Device& device, const Queue& queue, void* scratch)
      : device_(device), queue_(queue), scratch_(scratch) {}

  // Tensors get odd multiples of 1/16, and per-channel operands multiples of 1/4. Every precision holds those
  // exactly, and (x - mean) * scale + beta is never near 0, where rounding could flip a ReLU's gate.
  enum class Pattern : std::uint8_t {
    kNan,
    kCentred,  // between -1 and 1
    kShifted,  // the same, plus a mean for each channel
    kSmall,    // an eighth of kCentred, so that long sums of products fit fp16
  };
  // The rest of the buffer, which is a view's neighbours and the margin, becomes NaN.
  void fill(const Operand& operand, Pattern pattern, int seed) const;

  struct Flaws {
    int is_not_finite = 0;  // some value of the operand
    int has_strayed = 0;    // some value of the rest of its buffer is no longer NaN
  };
  Flaws find_flaws(const Operand& operand) const;

  // One value from each of `count` equal stretches of an operand, with its first and its last.
  std::vector<double> sample(const Operand& operand, int count) const;
  // What sample() should find in the output of a convolution or a linear op, from the definition.
  std::vector<double> sample_of_product(const Call& call, int count) const;
  // The products that add up to one value of that output.
  static int terms_of_product(const Call& call);
  // The sums over all pixels of each channel's values, or of their squares.
  std::vector<double> channel_sums(const Operand& operand, bool of_squares) const;

 private:
  template <class Terms>
  std::vector<double> sums(int count, int length, const Terms& terms) const;

  Device& device_;
  Queue queue_;
  void* scratch_;
};

}  // namespace gyrus::cuda
