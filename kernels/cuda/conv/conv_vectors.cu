#include "kernels/cuda/conv/conv_vectors.h"

#include "kernels/cuda/launcher.cuh"
#include "kernels/cuda/precision.h"
#include "kernels/portable/norm.h"

namespace gyrus::cuda {
namespace {

using portable::View;
using Channel = portable::Site<1>;

template <class Body>
void for_each_channel(int channels, const Queue& queue, Body body) {
  Launcher<float>(Call(), false, queue).map(portable::Scalars{vector_shape(channels)}, body);
}

template <class T>
void round_channels(View<float> wide, View<T> rounded, const Queue& queue) {
  for_each_channel(wide.shape.c, queue, [=] GYRUS_BODY(Channel at) { rounded.set(at, wide(at)); });
}

}  // namespace

void round_bias(const Call& call, const Operand& target, const Queue& queue) {
  with_type(target.type,
            [&]<class T>() { round_channels(View<float>(call.fused.bias), View<T>(target), queue); });
}

void make_scale_and_shift(const Call& call, const Operand& scale, const Operand& shift, const Queue& queue) {
  const View<float> moments(call.fused.input_moments), gamma(call.fused.input_gamma),
      beta(call.fused.input_beta);
  const View<Float16> scales(scale), shifts(shift);
  for_each_channel(scale.shape.c, queue, [=] GYRUS_BODY(Channel at) {
    scales.set(at, gamma(at) * moments(at, op::kInverseDeviation));
    // From the rounded scale, so that its error is not multiplied by the mean.
    shifts.set(at, beta(at) - moments(at, op::kMean) * scales(at));
  });
}

void finish_moments(const Call& call, const Operand& sums, const Operand& squares, const Queue& queue) {
  const View<float> moments(call.fused.output_moments), of_values(sums), of_squares(squares);
  const auto count = static_cast<float>(call.outputs[0].shape.pixels());
  const float epsilon = call.fused.epsilon;
  for_each_channel(sums.shape.c, queue, [=] GYRUS_BODY(Channel at) {
    const int c = at.channel;
    const float mean = of_values.scalar(0, c) / count;
    portable::set_moments(moments, c, mean, of_squares.scalar(0, c) / count - mean * mean, count, epsilon);
  });
}

}  // namespace gyrus::cuda
