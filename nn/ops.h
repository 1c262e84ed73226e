#pragma once

#include "kernels/ops.h"
#include "nn/autograd.h"
#include "nn/graph.h"

// Each function checks shapes and records a node. Its file in nn/ops/ also holds its gradient rule.
namespace gyrus {

// x: (N, D, H, W, in), weights: (out, depth, height, width, in). In 2D both depths are 1.
Tensor conv(Tensor x, Tensor weights, op::ConvGeometry geometry);
// Upsamples: each pixel of x becomes a block of the kernel's size, so the stride equals the kernel.
// x: (N, D, H, W, in), weights: (in, depth, height, width, out) -> (N, D * depth, H * height, W * width, out)
Tensor transposed_conv(Tensor x, Tensor weights);
// x: (N, D, H, W, in), weights: (out, 1, 1, in)
Tensor linear(Tensor x, Tensor weights);

// The parts of a 3x3 convolution as a linear layer; see op::TapAxis.
Tensor weights_by_tap(Tensor weights);  // (out, 3, 3, in) -> (9 * out, 1, 1, in)
Tensor sum_taps(Tensor taps, op::TapAxis axis);

Tensor operator+(Tensor a, Tensor b);
Tensor add_bias(Tensor x, Tensor bias);
Tensor relu(Tensor x);
Tensor leaky_relu(Tensor x);  // max(x, 0.01 x)

// Normalisation comes in parts, so that passes can share and move them. The "moments" are each channel's mean
// and variance: over the whole batch, or for instance norm over each sample.
Tensor batch_moments(Tensor x, float epsilon);
Tensor instance_moments(Tensor x, float epsilon);
// Updates the running averages that inference uses, and reads them back as moments.
void track_moments(Tensor moments, Tensor running_mean, Tensor running_variance, float momentum);
Tensor recall_moments(Tensor running_mean, Tensor running_variance, float epsilon);
// Differentiable when the moments are x's own; the gradient then covers their dependence on x.
Tensor normalise(Tensor x, Tensor moments, Tensor gamma, Tensor beta);

Tensor max_pool(Tensor x, op::PoolWindow window);
Tensor average_pool(Tensor x, op::PoolWindow window);
Tensor global_average_pool(Tensor x);
Tensor upsample(Tensor x, op::Interpolation interpolation);

Tensor pad_by_replication(Tensor x, int margin);
Tensor concat(Tensor a, Tensor b);
Tensor slice_channels(Tensor x, int first, int count);
// (N, H, W, C) -> (N * windows, H, W, window)
Tensor unfold_channels(Tensor x, int window, int step);
// (N * windows, H, W, C) -> (N, H, W, windows * C)
Tensor stack_channels(Tensor x, int windows);

// kernels/loss_ops.h defines the losses. Targets are fp32.
Loss pixel_loss(Tensor logits, Tensor targets, op::PixelLoss settings = {});
Loss softmax_pixel_loss(Tensor logits, Tensor targets, op::SoftmaxPixelLoss settings = {});
Loss softmax_loss(Tensor logits, Tensor classes);
Loss uncertainty_loss(Tensor logits, Tensor flip_logits, Tensor targets);
Loss mil_loss(Tensor logits, Tensor top_k, op::MilLoss settings);

}  // namespace gyrus
