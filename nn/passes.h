#pragma once

#include "kernels/device.h"
#include "nn/graph.h"

// Rewrites of a finished graph, backward pass included. None changes a result beyond rounding.
namespace gyrus {

// A 3x3 convolution with few outputs, or after bilinear upsampling, becomes one matrix product at its
// source's resolution and two sums of taps. Padding and upsampling then move no data. It comes first,
// while every gradient node still has its forward node to be known by.
void split_taps(Graph& graph, Device& device);

// Drops the nodes that nothing exposed or external depends on.
void drop_dead_nodes(Graph& graph);

// A bias in front of batch normalisation moves only the mean, so it is never added and has no gradient.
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

// The units of a dense block leave their normalisations' corrections owing, and each channel settles them
// once.
void defer_corrections(Graph& graph);

// A convolution measures its own output and normalises its own input, where the back end can do that.
void attach_norms(Graph& graph, Device& device);

// A convolution's data gradient runs the gradient of the normalisation before it, where the back end can.
void attach_norm_gradients(Graph& graph, Device& device);
// Whether it could for this forward convolution, if its input were normalised.
bool can_attach_norm_gradient(const Node& convolution, Device& device);

// The running statistics of many layers are updated in one launch, where the back end can do that.
void gather_tracking(Graph& graph, Device& device);

// Large tensors that are cheap to make are made again in the backward pass, and not kept for it.
void recompute(Graph& graph, std::size_t smallest_bytes);

// The parts of a concatenation are written straight into it, and slices are read where they lie.
void make_views(Graph& graph, Device& device);

// The rows of a linear layer's matrices are padded to 16 bytes, which a GPU's fast products need.
void align_rows(Graph& graph, Device& device);

// All of them, in that order. Small tensors are not recomputed, since time counts for more than their memory.
// On a GPU with memory to spare, none are.
void fuse(Graph& graph, Device& device);
void fuse(Graph& graph, Device& device, std::size_t smallest_recomputed_bytes);

}  // namespace gyrus
