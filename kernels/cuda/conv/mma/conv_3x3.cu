#include "kernels/cuda/conv/mma/conv_3x3.cuh"
#include "kernels/cuda/conv/mma/products.cuh"
#include "kernels/cuda/conv/mma/wgrad_3x3.cuh"

namespace gyrus::cuda {
namespace {

bool suits_3x3(const Call& call) { return suits_mma(call) && ConvShape(call).is_small_3x3(); }

// Calls `[]<int kOutputs>() {...}` with the outputs that a block should take.
template <class Visit>
Kernel with_block_outputs(const Call& call, const Visit& visit) {
  const int outputs = ConvShape(call).weights.n;
  if (outputs <= 8) return visit.template operator()<8>();
  return outputs <= 16 ? visit.template operator()<16>() : visit.template operator()<32>();
}

Kernel prepare_3x3(const Call& call, Context& context) {
  return with_block_outputs(
      call, [&]<int kOutputs>() { return prepare_product<Conv3x3<kOutputs, false>>(call, context); });
}

Kernel prepare_3x3_weight_gradient(const Call& call, Context& context) {
  const ConvShape conv(call);
  return with_block_outputs(call, [&]<int kOutputs>() {
    const WeightGradient3x3<kOutputs> geometry(call.inputs[0].shape, conv.weights.n, conv.geometry.dilation);
    const auto run = [geometry, queue = context.side](const Call& bound) {
      with_narrow_type(bound.precision(), [&]<class T>() { geometry.template run<T>(bound, queue); });
    };
    return Kernel{run, sizeof(float) * geometry.grid.pixel_blocks * conv.weights.size(), {}, Stream::kSide};
  });
}

const bool mma_3x3_registered =
    Kernels::add({op::Conv::kName, "mma", suits_3x3, prepare_3x3, 2, true}) &&
    Kernels::add({op::ConvDataGradient::kName, "mma", suits_3x3, prepare_product<Conv3x3<32, true>>, 2}) &&
    Kernels::add(
        {op::ConvNormGradient::kName, "mma", suits_3x3, prepare_norm_gradient<Conv3x3<32, true>>, 2}) &&
    Kernels::add({op::ConvWeightGradient::kName, "mma", suits_3x3, prepare_3x3_weight_gradient, 2, true});

}  // namespace
}  // namespace gyrus::cuda
