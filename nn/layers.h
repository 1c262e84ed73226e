#pragma once

#include <string>

#include "nn/ops.h"
#include "nn/parameters.h"

// A layer declares its parameters when it is made and records ops when it is called.
namespace gyrus {

enum class Padding : std::uint8_t { kZeros, kReplicate };

// Each setting is a number for a 2D layer, or {depth, height, width} for a 3D one.
struct ConvOptions {
  op::PerAxis<1> size = 3, stride = 1, dilation = 1;
  bool bias = true;
  Padding padding = Padding::kZeros;  // kReplicate is for 2D layers
};

// Padded so that only the stride changes the size. Parameters: NAME/weights, NAME/bias.
class Conv {
 public:
  Conv(ParameterList& list, const std::string& name, int inputs, int outputs, ConvOptions options);
  Tensor operator()(Tensor x) const;

 private:
  ConvOptions options_;
  Parameter weights_, bias_;
};

// Multiplies each side by its stride, which is also the kernel's size. Parameters: NAME/weights.
class TransposedConv {
 public:
  TransposedConv(ParameterList& list, const std::string& name, int inputs, int outputs,
                 op::PerAxis<1> stride);
  Tensor operator()(Tensor x) const { return transposed_conv(x, weights_.in(x)); }

 private:
  Parameter weights_;
};

struct LinearOptions {
  bool bias = true;
  float initial_bias = 0;
  float initial_gain = 1;  // 1 keeps the variance of its input
};

// Mixes the channels of each pixel. Parameters: NAME/weights, NAME/bias.
class Linear {
 public:
  Linear(ParameterList& list, const std::string& name, int inputs, int outputs, LinearOptions options = {});
  Tensor operator()(Tensor x) const;

 private:
  Parameter weights_, bias_;
};

struct NormOptions {
  float epsilon = 1e-5F;
  float momentum = 0.9F;  // the share of the running statistics that a step keeps
  float initial_gamma = 1;
};

// Parameters: NAME/gamma, NAME/beta, and the running NAME/mean and NAME/variance.
class BatchNorm {
 public:
  BatchNorm(ParameterList& list, const std::string& name, int channels, NormOptions options = {});
  Tensor operator()(Tensor x) const;

 private:
  NormOptions options_;
  Parameter gamma_, beta_, mean_, variance_;
};

// Normalises each channel of each sample by its own mean and variance, in training and in inference alike.
// Parameters: NAME/gamma, NAME/beta.
class InstanceNorm {
 public:
  InstanceNorm(ParameterList& list, const std::string& name, int channels, float epsilon = 1e-5F);
  Tensor operator()(Tensor x) const;

 private:
  float epsilon_;
  Parameter gamma_, beta_;
};

}  // namespace gyrus
