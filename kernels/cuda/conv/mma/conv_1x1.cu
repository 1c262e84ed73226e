#include "kernels/cuda/conv/mma/conv_1x1.cuh"
#include "kernels/cuda/conv/mma/products.cuh"

namespace gyrus::cuda {
namespace {

// With nothing fused, cuDNN and cuBLAS are faster. A wide block is used only if there are enough outputs to
// fill it.
template <int kOutputs>
bool suits_1x1(const Call& call) {
  const bool is_fused = call.has_norm() || call.op == op::ConvNormGradient::kName;
  return is_fused && suits_mma(call) && ConvShape(call).is_1x1() &&
         (kOutputs == 64 || call.outputs[0].shape.c > 64);
}

template <int kOutputs>
bool add_1x1(std::string_view name, int priority) {
  return Kernels::add({op::Conv::kName, name, suits_1x1<kOutputs>, prepare_product<Conv1x1<kOutputs, false>>,
                       priority, true}) &&
         Kernels::add({op::ConvNormGradient::kName, name, suits_1x1<kOutputs>,
                       prepare_norm_gradient<Conv1x1<kOutputs, true>>, priority});
}

const bool mma_1x1_registered = add_1x1<64>("mma64", 2) && add_1x1<128>("mma128", 3);

}  // namespace
}  // namespace gyrus::cuda
