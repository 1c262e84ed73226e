// Batch normalisation in 16 bits, as passes that keep several loads in flight.

#include <algorithm>

#include "kernels/cuda/conv/own_shapes.h"
#include "kernels/cuda/norm/stream.cuh"

namespace gyrus::cuda {
namespace {

template <class T>
void run_summing(const op::NormStatistics& settings, const Call& call, const Partials& partials,
                 const Queue& queue) {
  const View<T> x(call.inputs[0]);
  const MomentTarget target{View<float>(call.outputs[0]), static_cast<float>(x.shape.pixels()),
                            settings.epsilon};
  const MomentSink<T> sink{x, x.pixel(0, x.shape.h / 2, x.shape.w / 2), target};
  stream(x, Direction::kBackward, sink, partials, queue);
}

template <class T>
void run_summing(const op::NormGradient& settings, const Call& call, const Partials& partials,
                 const Queue& queue) {
  const NormGradientCall<T> gradient(call, settings, true);
  stream(View<T>(call.inputs[op::NormGradient::kDy]), Direction::kBackward, gradient.first_pass(), partials,
         queue);
  gradient.run_second_pass(Direction::kForward, queue);
}

template <class Op>
Kernel prepare_streaming(const Call& call, Context& context) {
  const SumShape sums = stream_sums(call.inputs[0].shape);
  return with_either_finisher(sums, context, [&](Finisher finisher) {
    return [=, queue = context.main](const Call& bound) {
      const Partials partials(bound, sums, finisher, queue);
      with_narrow_type(bound.precision(),
                       [&]<class T>() { run_summing<T>(bound.as<Op>(), bound, partials, queue); });
    };
  });
}

template <>
Kernel prepare_streaming<op::Norm>(const Call&, Context& context) {
  return {[queue = context.main](const Call& call) {
    with_narrow_type(call.precision(), [&]<class T>() {
      const NormSink<T> sink{NormParameters::of_norm(call), portable::Result<T>(call)};
      stream(View<T>(call.inputs[op::Norm::kX]), Direction::kBackward, sink, {}, queue);
    });
  }};
}

template <class Op>
bool add_streaming() {
  const auto accepts = [](const Call& call) {
    return size_of(call.precision()) == 2 && std::ranges::all_of(call.operands(), fills_vectors) &&
           !call.fused.bias && (!call.fused.has_activation() || std::is_same_v<Op, op::Norm>) &&
           (!call.fused.addend || !std::is_same_v<Op, op::NormStatistics>);
  };
  return Kernels::add({Op::kName, "streaming", accepts, prepare_streaming<Op>, 1});
}

const bool streaming_registered =
    add_streaming<op::NormStatistics>() && add_streaming<op::Norm>() && add_streaming<op::NormGradient>();

}  // namespace
}  // namespace gyrus::cuda
