#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/attachments.h"
#include "kernels/conv_geometry.h"
#include "kernels/loss_ops.h"
#include "kernels/optimiser_ops.h"

// The ops that a back end runs. Each struct holds an op's settings, and its comment lists "inputs ->
// outputs", with optional operands in brackets. dx means the gradient of the loss with respect to x.
// Activations, their gradients and matrix weights have the graph's precision; all else is fp32.
namespace gyrus::op {

// ---- Convolution and matrix products ----

// x (n, d, h, w, in), weights (out, depth, height, width, in) -> y (n, d', h', w', out)
struct Conv : ConvGeometry {
  static constexpr std::string_view kName = "conv.fwd";
};
// dy, weights -> dx. This is also the forward pass of a transposed convolution.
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

// A "tap" is one position in a filter. A 3x3 convolution can be run as a linear layer that gives each pixel
// the products of all nine taps. These are then shifted and added along one axis at a time: across, and then
// down.
struct TapAxis {
  bool down = false;
  int dilation = 1;
  bool replicates = false;  // the padding repeats the edge's value, instead of being zero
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
// x, bias (1, 1, 1, c) -> x + bias
struct AddBias {
  static constexpr std::string_view kName = "bias.fwd";
};
// dy -> its sum per channel
struct BiasGradient {
  static constexpr std::string_view kName = "bias.bwd";
};
// x -> y = x if x > 0, else negative_slope * x
struct Relu {
  static constexpr std::string_view kName = "relu.fwd";
  Activation activation = Activation::kRelu;
};
// dy, y -> dx = dy if y > 0, else negative_slope * dy
struct ReluGradient {
  static constexpr std::string_view kName = "relu.bwd";
  Activation activation = Activation::kRelu;
};

// ---- Batch and instance normalisation ----
//
//   x_hat = (x - mean) / sqrt(variance + epsilon),    y = gamma * x_hat + beta
//
// Batch norm takes each channel's mean and variance over the whole batch, and instance norm over one sample.

// The "moments" hold those statistics, as (1, 1, 3, c) for batch norm and (n, 1, 3, c) for instance norm.
// Their shape is all that tells the two apart. These are the three rows; the second is 1 / sqrt(variance +
// epsilon).
enum Moment { kMean, kInverseDeviation, kUnbiasedVariance, kMomentCount };

// Whether a shape is that of moments, or of a few other values for each channel, and not that of an image.
constexpr bool is_per_channel(const Shape& shape) {
  return shape.d * shape.h == 1 && (shape.w == kMomentCount || (shape.n == 1 && shape.w < kMomentCount));
}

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
// With g the gradient that reaches the normalisation, and means over the pixels that share their moments:
//
//   dx = scale * g - (offset + slope * x_hat),   where   scale = gamma / sqrt(variance + epsilon),
//   offset = scale * mean(g),   slope = scale * mean(g * x_hat)
//
// The bracket is the "correction". It is known only after a whole pass over the tensor, so applying it takes
// a second pass. It can be deferred to a later op, as a tensor (1, 1, 2, c) with these two rows.
enum Correction { kOffset, kSlope, kCorrectionCount };

// x, its own moments, gamma, beta, dy, [y], [the addend's deferred correction]
//   -> dx, dgamma, dbeta, [g], [dx's deferred correction]
//
// g is dy, after it has passed back through the activation that follows the normalisation, if there is one.
// That needs the sign of the activation's output y, which is given or else is computed again from x.
struct NormGradient {
  static constexpr std::string_view kName = "norm.bwd";
  enum Input { kX, kMoments, kGamma, kBeta, kDy, kY, kDeferredIn };
  enum Output { kDx, kDgamma, kDbeta, kGatedDy, kDeferredOut };
  Activation activation = Activation::kNone;

  bool has_activation() const { return activation != Activation::kNone; }
};
// x, its moments, a wider gradient that has x's channels from `first` on, that gradient's deferred correction
//   -> dx = gradient - (offset + slope * x_hat)
struct NormCorrect {
  static constexpr std::string_view kName = "norm.correct";
  int first;
};
// weights, moments, gamma, beta -> the weights and bias of one convolution that equals the convolution and
// then the normalisation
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
