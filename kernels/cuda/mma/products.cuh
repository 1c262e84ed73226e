#pragma once

#include "kernels/cuda/mma/shapes.h"
#include "kernels/cuda/mma/tiles.cuh"
#include "kernels/cuda/stream.cuh"

// The ops that are a product and a sink, for a `Geometry` of conv_1x1.cuh or conv_3x3.cuh.
namespace gyrus::cuda {

// conv.fwd or conv.dgrad.
template <class Geometry>
Kernel prepare_product(const Call& call, Context& context) {
  const Shape& output = call.outputs[0].shape;
  const Geometry geometry(call.inputs[0].shape, output.c, ConvShape(call).geometry.dilation);
  const int rows = geometry.grid.pixel_blocks;
  const auto run = [=, queue = context.main](const Call& bound) {
    with_narrow_type(bound.precision(), [&]<class T>() {
      float* const partials = bound.output_moments ? partials_of(bound) : nullptr;
      const Product<T> product{View<T>(bound.inputs[0]), View<T>(bound.inputs[1]), NormParameters::of_input(bound),
                               output.c, partials};
      geometry.run(product, OutputSink<T>(bound), queue);
      if (partials == nullptr) return;
      finish_moments(partials, rows, MomentSink<T>{View<T>(Operand()), 0}, bound.output_moments, output.pixels(),
                     bound.epsilon, queue);
    });
  };
  return {run, call.output_moments ? sums_workspace_bytes(rows, output.c) : 0};
}

// conv.dgrad_norm.
template <class Geometry>
Kernel prepare_norm_gradient(const Call& call, Context& context) {
  using Op = op::ConvNormGradient;
  const int outputs = call.outputs[0].shape.c;
  const Geometry geometry(call.inputs[op::NormGradient::kDy].shape, outputs, ConvShape(call).geometry.dilation);
  const int rows = geometry.grid.pixel_blocks;
  const auto run = [=, queue = context.main](const Call& bound) {
    with_narrow_type(bound.precision(), [&]<class T>() {
      const NormGradientCall<T> gradient(bound, bound.as<Op>(), false);
      const Product<T> product{View<T>(bound.inputs[op::NormGradient::kDy]), View<T>(bound.inputs[Op::kWeights]),
                               NormParameters::of_input(bound), outputs, partials_of(bound)};
      geometry.run(product, gradient.first_pass(bound.inputs[Op::kConvAddend]), queue);
      gradient.finish(rows, Direction::kBackward, queue);
    });
  };
  return {run, sums_workspace_bytes(rows, outputs)};
}

}  // namespace gyrus::cuda
