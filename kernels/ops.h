#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/conv_geometry.h"
#include "kernels/loss_ops.h"
#include "kernels/optimiser_ops.h"

// The ops that a back end runs: their settings, and "inputs -> outputs" with optional operands in brackets.
// Activations, their gradients and matrix weights have the graph's precision; all else is fp32.
namespace gyrus::op {

// ---- Convolution and matrix products ----

// x, weights -> y
struct Conv : ConvGeometry {
  static constexpr std::string_view kName = "conv.fwd";
};
// dy, weights -> dx
struct ConvDataGradient : ConvGeometry {
  static constexpr std::string_view kName = "conv.dgrad";
};
// x, dy -> dweights
struct ConvWeightGradient : ConvGeometry {
  static constexpr std::string_view kName = "conv.wgrad";
};

// The same three for weights (out, 1, 1, in) that mix each pixel's channels.
struct Linear {
  static constexpr std::string_view kName = "linear.fwd";
};
struct LinearDataGradient {
  static constexpr std::string_view kName = "linear.dgrad";
};
struct LinearWeightGradient {
  static constexpr std::string_view kName = "linear.wgrad";
};

// A 3x3 convolution is also a linear layer to nine taps per output, which are then shifted and added, across
// and then down.
struct TapAxis {
  bool down = false;
  int dilation = 1;
  bool replicates = false;  // the edge's value lies beyond it, and not zero
  bool doubles = false;     // the taps are first upsampled along the axis, bilinearly
};
// The three taps of each channel, as (.., 3 * c) -> their shifted sum (.., c)
struct SumTaps : TapAxis {
  static constexpr std::string_view kName = "taps.fwd";
};
// dy -> dtaps
struct SpreadTaps : TapAxis {
  static constexpr std::string_view kName = "taps.bwd";
};
// x, whose pixels form an array (first, 3, last) -> the same pixels as (last, 3, first)
struct ReverseAxes {
  static constexpr std::string_view kName = "taps.order";
  int first, last;
};

// ---- Element by element ----

// a, b -> a + b
struct Add {
  static constexpr std::string_view kName = "add";
};
// x, bias -> x + bias
struct AddBias {
  static constexpr std::string_view kName = "bias.fwd";
};
// dy -> its sum per channel
struct BiasGradient {
  static constexpr std::string_view kName = "bias.bwd";
};
// x -> y
struct Relu {
  static constexpr std::string_view kName = "relu.fwd";
};
// dy, y -> dx
struct ReluGradient {
  static constexpr std::string_view kName = "relu.bwd";
};

// ---- Batch normalisation ----

// Moments are (1, 1, 3, c), with these as the three pixels.
enum Moment { kMean, kInverseDeviation, kUnbiasedVariance, kMomentCount };

// x -> moments
struct NormStatistics {
  static constexpr std::string_view kName = "norm.stats";
  float epsilon;
};
// moments, [a bias that was left out of x] -> running mean, running variance, both updated in place
struct NormTrack {
  static constexpr std::string_view kName = "norm.track";
  float momentum;
};
// running mean, running variance, [a bias that was left out of x] -> moments
struct NormRecall {
  static constexpr std::string_view kName = "norm.recall";
  float epsilon;
};
// x, moments, gamma, beta -> y
struct Norm {
  static constexpr std::string_view kName = "norm.fwd";
  enum Input { kX, kMoments, kGamma, kBeta };
};
// What a gradient still owes for the batch's moments is (1, 1, 2, c): it is too large by the first pixel plus
// the second times the standardised x.
enum Correction { kOffset, kTilt, kCorrectionCount };

// x, its own moments, gamma, beta, dy, [y], [what the addend owes]
//   -> dx, dgamma, dbeta, [dy behind the ReLU], [what dx owes]
//
// With `through_relu`, dy first passes back through a ReLU. Its output is y, or else is computed again.
// A dx that may owe takes one pass over memory and not two.
struct NormGradient {
  static constexpr std::string_view kName = "norm.bwd";
  enum Input { kX, kMoments, kGamma, kBeta, kDy, kY, kOwed };
  enum Output { kDx, kDgamma, kDbeta, kGatedDy, kStillOwed };
  bool through_relu = false;
};
// x, its moments, a wider gradient that has x's channels from `first` on, what that owes -> dx
struct NormSettle {
  static constexpr std::string_view kName = "norm.settle";
  int first;
};
// weights, moments, gamma, beta -> the weights and bias of a convolution that normalises by itself
struct NormFold {
  static constexpr std::string_view kName = "norm.fold";
};

// ---- Changes of resolution, slice by slice ----

struct PoolWindow {
  int height, width, stride, padding = 0;
};

// x -> y, [each maximum's place in its window, as bytes]
struct MaxPool : PoolWindow {
  static constexpr std::string_view kName = "max_pool.fwd";
};
// dy, places -> dx
struct MaxPoolGradient : PoolWindow {
  static constexpr std::string_view kName = "max_pool.bwd";
};
// x -> y. Padding counts as zeros.
struct AveragePool : PoolWindow {
  static constexpr std::string_view kName = "average_pool.fwd";
};
// dy -> dx
struct AveragePoolGradient : PoolWindow {
  static constexpr std::string_view kName = "average_pool.bwd";
};

enum class Interpolation : std::uint8_t { kNearest, kBilinear };  // bilinear aligns the corners

// x -> y of twice the height and width
struct Upsample {
  static constexpr std::string_view kName = "upsample.fwd";
  Interpolation interpolation;
};
// dy -> dx
struct UpsampleGradient {
  static constexpr std::string_view kName = "upsample.bwd";
  Interpolation interpolation;
};

// ---- Moving values about ----

// x -> x with its edge pixels repeated on every side
struct Pad {
  static constexpr std::string_view kName = "pad.fwd";
  int margin;
};
// dy -> dx
struct PadGradient {
  static constexpr std::string_view kName = "pad.bwd";
  int margin;
};
// a, b -> the channels of both
struct Concat {
  static constexpr std::string_view kName = "concat";
};
// x -> its channels from `first` on
struct Slice {
  static constexpr std::string_view kName = "slice.fwd";
  int first;
};
// dy -> dx, which is zero in the other channels
struct SliceGradient {
  static constexpr std::string_view kName = "slice.bwd";
  int first;
};
// (n, h, w, c) -> (n * windows, h, w, window): windows of channels, `step` apart, become samples
struct Unfold {
  static constexpr std::string_view kName = "unfold";
  int step;
};
// The reverse of Unfold; windows that overlap are summed.
struct Fold {
  static constexpr std::string_view kName = "fold";
  int step;
};

}  // namespace gyrus::op
