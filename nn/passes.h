#pragma once

#include "kernels/device.h"
#include "nn/graph.h"

// The fusion passes. Each rewrites a finished graph, backward pass included, so that it moves fewer bytes or
// takes less memory. None changes a result beyond rounding. kernels/attachments.h shows what they can attach
// to an op.
namespace gyrus {

// A 3x3 convolution with few outputs, or after bilinear upsampling, becomes one matrix product at its
// source's resolution and two sums of taps (see op::TapAxis). Padding and upsampling then move no data. This
// pass runs first, while each gradient node can still be matched with its forward node.
void split_taps(Graph& graph, Device& device);

// Drops the nodes that nothing exposed or external depends on.
void drop_dead_nodes(Graph& graph);

// Normalisation subtracts the mean, and with it any bias in front. So that bias is never added, and its
// gradient is zero.
void absorb_biases(Graph& graph);

// In inference, normalisation after a convolution goes into that convolution's weights and bias.
void fold_norms(Graph& graph);

// The statistics of a concatenation are those of its parts, so a dense block measures each channel once.
void share_statistics(Graph& graph);

// Bias, addition and ReLU become the epilogue of the kernel before them. In the backward pass, this is what
// makes a gradient accumulate as it is written.
void fuse_epilogues(Graph& graph, Device& device);

// ReLU's gradient moves into that of the normalisation before it.
void fuse_relu_gradients(Graph& graph);

// Deferred correction. The gradient of a normalisation ends with dx -= offset + slope * x_hat, which takes a
// second pass over memory. In a dense block many units normalise the same channels, so their offsets and
// slopes are added up, and each channel is corrected once.
void defer_corrections(Graph& graph);

// A convolution computes the statistics of its own output, and normalises and activates its own input, where
// the back end can do that.
void attach_norms(Graph& graph, Device& device);

// A convolution's data gradient runs the gradient of the normalisation before it, where the back end can.
void attach_norm_gradients(Graph& graph, Device& device);
// Whether the back end could do that for this forward convolution, if its input were normalised.
bool can_attach_norm_gradient(const Node& convolution, Device& device);

// The running statistics of many layers are updated in one launch, where the back end can do that.
void gather_tracking(Graph& graph, Device& device);

// Large tensors that are cheap to make are made again in the backward pass, and not kept for it.
void recompute(Graph& graph, std::size_t smallest_bytes);

// A view is some of the channels of a wider buffer. The parts of a concatenation become views, so that they
// are written straight into it, and so do slices. Neither then copies anything.
void make_views(Graph& graph, Device& device);

// The rows of a linear layer's matrices are padded to 16 bytes, which a GPU's fast products need.
void align_rows(Graph& graph, Device& device);

// All of them, in that order. Small tensors are not recomputed, since time counts for more than their memory.
// On a GPU with memory to spare, none are.
void fuse(Graph& graph, Device& device);
void fuse(Graph& graph, Device& device, std::size_t smallest_recomputed_bytes);

}  // namespace gyrus
