// Batch normalisation in 16 bits, as passes that keep several loads in flight.

#include <algorithm>

#include "kernels/cuda/stream.cuh"

namespace gyrus::cuda {
namespace {

template <class T>
void run_streaming(const op::NormStatistics& settings, const Call& call, const Queue& queue) {
  const View<T> x(call.inputs[0]);
  const MomentSink<T> sink{x, x.pixel(0, x.shape.h / 2, x.shape.w / 2)};
  stream(x, Direction::kBackward, sink, partials_of(call), queue);
  finish_moments(partials_of(call), stream_partials(x.shape), sink, call.outputs[0], x.shape.pixels(),
                 settings.epsilon, queue);
}

template <class T>
void run_streaming(const op::Norm&, const Call& call, const Queue& queue) {
  const NormSink<T> sink{NormParameters::of_norm(call), portable::Result<T>(call)};
  stream(View<T>(call.inputs[op::Norm::kX]), Direction::kBackward, sink, nullptr, queue);
}

template <class T>
void run_streaming(const op::NormGradient& settings, const Call& call, const Queue& queue) {
  const View<T> dy(call.inputs[op::NormGradient::kDy]);
  const NormGradientCall<T> gradient(call, settings, true);
  stream(dy, Direction::kBackward, gradient.first_pass(), partials_of(call), queue);
  gradient.finish(stream_partials(dy.shape), Direction::kForward, queue);
}

template <class Op>
Kernel prepare_streaming(const Call& call, Context& context) {
  const Shape& shape = call.inputs[0].shape;
  const auto run = [queue = context.main](const Call& bound) {
    with_narrow_type(bound.precision(), [&]<class T>() { run_streaming<T>(bound.as<Op>(), bound, queue); });
  };
  return {run, std::is_same_v<Op, op::Norm> ? 0 : sums_workspace_bytes(stream_partials(shape), shape.c)};
}

template <class Op>
bool add_streaming() {
  const auto accepts = [](const Call& call) {
    return size_of(call.precision()) == 2 && std::ranges::all_of(call.operands(), fills_vectors) && !call.bias &&
           (!call.relu || std::is_same_v<Op, op::Norm>) && (!call.addend || !std::is_same_v<Op, op::NormStatistics>);
  };
  return Kernels::add({Op::kName, "streaming", accepts, prepare_streaming<Op>, 1});
}

const bool streaming_registered =
    add_streaming<op::NormStatistics>() && add_streaming<op::Norm>() && add_streaming<op::NormGradient>();

}  // namespace
}  // namespace gyrus::cuda
