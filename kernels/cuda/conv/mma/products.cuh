#pragma once

#include "kernels/cuda/conv/mma/tiles.cuh"
#include "kernels/cuda/conv/own_shapes.h"
#include "kernels/cuda/norm/stream.cuh"

// Joins a convolution to a sink (see norm/sinks.cuh), for a `Geometry` of conv_1x1.cuh or conv_3x3.cuh.
namespace gyrus::cuda {

// `source` is x, or dy for a gradient.
template <class Geometry>
struct ProductPlan {
  Geometry geometry;
  SumShape sums;

  ProductPlan(const Call& call, const Operand& source)
      : geometry(source.shape, call.outputs[0].shape.c, ConvShape(call).geometry.dilation),
        sums{geometry.grid.pixel_blocks, Geometry::kBlockOutputs, call.outputs[0].shape.c} {}

  template <class T, class Sink>
  void run(const Call& call, const Operand& source, const Operand& weights, const Sink& sink,
           const Partials& partials, const Queue& queue) const {
    const Product<T> product{View<T>(source), View<T>(weights), NormParameters::of_input(call), sums.channels,
                             partials};
    geometry.run(product, sink, queue);
    partials.finish(sink, queue);
  }
};

// conv.fwd or conv.dgrad.
template <class Geometry>
Kernel prepare_product(const Call& call, Context& context) {
  const ProductPlan<Geometry> plan(call, call.inputs[0]);
  const auto make = [&](Finisher finisher) {
    return [=, queue = context.main](const Call& bound) {
      const Partials partials =
          bound.fused.output_moments ? Partials(bound, plan.sums, finisher, queue) : Partials();
      with_narrow_type(bound.precision(), [&]<class T>() {
        plan.template run<T>(bound, bound.inputs[0], bound.inputs[1], OutputSink<T>(bound), partials, queue);
      });
    };
  };
  return call.fused.output_moments ? with_either_finisher(plan.sums, context, make) : Kernel{make({})};
}

// conv.dgrad_norm.
template <class Geometry>
Kernel prepare_norm_gradient(const Call& call, Context& context) {
  using Op = op::ConvNormGradient;
  const ProductPlan<Geometry> plan(call, call.inputs[Op::kDy]);
  return with_either_finisher(plan.sums, context, [&](Finisher finisher) {
    return [=, queue = context.main](const Call& bound) {
      with_narrow_type(bound.precision(), [&]<class T>() {
        const NormGradientCall<T> gradient(bound, bound.as<Op>(), false);
        plan.template run<T>(bound, bound.inputs[Op::kDy], bound.inputs[Op::kWeights],
                             gradient.first_pass(bound.inputs[Op::kConvAddend]),
                             Partials(bound, plan.sums, finisher, queue), queue);
        gradient.run_second_pass(Direction::kBackward, queue);
      });
    };
  });
}

}  // namespace gyrus::cuda
