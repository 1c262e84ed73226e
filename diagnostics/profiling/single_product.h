#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kernels/conv_geometry.h"
#include "nn/program.h"

namespace gyrus {

// One of the three directions of a convolution or a linear layer. The shapes are those of the forward pass.
struct Product {
  std::string op;  // such as conv.fwd or linear.wgrad
  Shape x, weights;
  op::ConvGeometry geometry{};

  bool is_linear() const { return op.starts_with("linear."); }
  Shape y() const { return geometry.output(x, weights); }
  double flops() const { return 2.0 * y().pixels() * static_cast<double>(weights.size()); }
};

// A program whose only step is that product, on random data.
class SingleProduct {
 public:
  SingleProduct(const Product& product, Device& device, DType precision, std::uint64_t seed);

  Program& program() { return program_; }

 private:
  Graph graph_;
  Program program_;
};

// oneDNN's 1x1 convolution as a kernel for a dense call of a linear op, since its `gemm` has no bf16. Nothing
// for another op, or on a device without oneDNN.
std::optional<Kernel> onednn_for_linear(Device& device, const Call& call);

}  // namespace gyrus
