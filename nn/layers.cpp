#include "nn/layers.h"

#include <cmath>

namespace gyrus {
namespace {

Parameter declare_weights(ParameterList& list, const std::string& name, Shape shape, float gain) {
  const float deviation = gain / std::sqrt(static_cast<float>(shape.positions() * shape.c));
  return list.declare(name + "/weights", shape, Role::kMatrix, {0, deviation});
}

Shape filter_shape(int filters, op::PerAxis<1> size, int channels) {
  return {.n = filters, .h = size.h, .w = size.w, .c = channels, .d = size.d};
}

Parameter declare_bias(ParameterList& list, const std::string& name, int channels, float initial) {
  return list.declare(name + "/bias", vector_shape(channels), Role::kVector, {initial});
}

// A normalisation after a convolution cancels the size of its weights. Smaller ones then only mean that each
// of Adam's steps changes them by a larger share, which suits short runs. He et al.'s gain would be 1.41.
constexpr float kConvGain = 0.58F;

}  // namespace

Conv::Conv(ParameterList& list, const std::string& name, int inputs, int outputs, ConvOptions options)
    : options_(options),
      weights_(declare_weights(list, name, filter_shape(outputs, options.size, inputs), kConvGain)),
      bias_(options.bias ? declare_bias(list, name, outputs, 0) : Parameter()) {}

Tensor Conv::operator()(Tensor x) const {
  const op::PerAxis<1> size = options_.size, dilation = options_.dilation;
  const op::PerAxis<0> margin{dilation.d * (size.d / 2), dilation.h * (size.h / 2),
                              dilation.w * (size.w / 2)};
  const bool replicates = options_.padding == Padding::kReplicate;
  if (replicates && !margin.is_2d()) throw Error("{}: only a 2D layer can pad by replication", weights_.name);
  const Tensor y = conv(replicates ? pad_by_replication(x, margin.w) : x, weights_.in(x),
                        {options_.stride, options_.dilation, replicates ? op::PerAxis<0>() : margin});
  return bias_ ? add_bias(y, bias_.in(x)) : y;
}

// Each output sums over the input's channels at one pixel, so those are its fan-in.
TransposedConv::TransposedConv(ParameterList& list, const std::string& name, int inputs, int outputs,
                               op::PerAxis<1> stride)
    : weights_(list.declare(name + "/weights", filter_shape(inputs, stride, outputs), Role::kMatrix,
                            {0, kConvGain / std::sqrt(static_cast<float>(inputs))})) {}

Linear::Linear(ParameterList& list, const std::string& name, int inputs, int outputs, LinearOptions options)
    : weights_(declare_weights(list, name, {outputs, 1, 1, inputs}, options.initial_gain)),
      bias_(options.bias ? declare_bias(list, name, outputs, options.initial_bias) : Parameter()) {}

Tensor Linear::operator()(Tensor x) const {
  const Tensor y = linear(x, weights_.in(x));
  return bias_ ? add_bias(y, bias_.in(x)) : y;
}

BatchNorm::BatchNorm(ParameterList& list, const std::string& name, int channels, NormOptions options)
    : options_(options),
      gamma_(list.declare(name + "/gamma", vector_shape(channels), Role::kVector, {options.initial_gamma})),
      beta_(list.declare(name + "/beta", vector_shape(channels), Role::kVector, {0})),
      mean_(list.declare(name + "/mean", vector_shape(channels), Role::kStatistic, {0})),
      variance_(list.declare(name + "/variance", vector_shape(channels), Role::kStatistic, {1})) {}

Tensor BatchNorm::operator()(Tensor x) const {
  Tensor moments;
  if (x.graph().mode() == Mode::kTraining) {
    moments = batch_moments(x, options_.epsilon);
    track_moments(moments, mean_.in(x), variance_.in(x), options_.momentum);
  } else {
    moments = recall_moments(mean_.in(x), variance_.in(x), options_.epsilon);
  }
  return normalise(x, moments, gamma_.in(x), beta_.in(x));
}

InstanceNorm::InstanceNorm(ParameterList& list, const std::string& name, int channels, float epsilon)
    : epsilon_(epsilon),
      gamma_(list.declare(name + "/gamma", vector_shape(channels), Role::kVector, {1})),
      beta_(list.declare(name + "/beta", vector_shape(channels), Role::kVector, {0})) {}

Tensor InstanceNorm::operator()(Tensor x) const {
  const Tensor moments = instance_moments(x, epsilon_);
  return normalise(x, moments, gamma_.in(x), beta_.in(x));
}

}  // namespace gyrus
