#include "kernels/cuda/context.h"
#include "kernels/cuda/conv/addend.h"
#include "kernels/cuda/library_status.h"
#include "kernels/matrix_product.h"
#include "kernels/ops.h"

namespace gyrus::cuda {
namespace {

cudaDataType type_of(const Operand& operand) {
  if (operand.type == DType::kBF16) return CUDA_R_16BF;
  return operand.type == DType::kF16 ? CUDA_R_16F : CUDA_R_32F;
}
cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

template <MatrixProduct (*Describe)(const Call&), Stream kStream = Stream::kMain>
Kernel prepare(const Call&, Context& context) {
  const auto run = [queue = context.queue(kStream)](const Call& call) {
    const MatrixProduct p = Describe(call);
    if (call.fused.addend && call.fused.addend.data != p.c.data) copy_addend(call, p.c.data, queue.stream);
    const float alpha = 1, beta = call.fused.addend ? 1 : 0;
    // cuBLAS is column-major, so it sees every matrix transposed, and is asked for c' = b' a'.
    check(cublasGemmEx(queue.cublas, operation(p.transpose_b), operation(p.transpose_a), p.n, p.m, p.k,
                       &alpha, p.b.data, type_of(p.b), p.b.pitch, p.a.data, type_of(p.a), p.a.pitch, &beta,
                       p.c.data, type_of(p.c), p.c.pitch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "multiply two matrices");
  };
  return {.run = run, .stream = kStream};
}

bool accepts(const Call& call) {
  return !call.fused.bias && !call.fused.has_activation() && addend_is_movable(call);
}

// Every residual block needs a data gradient that accumulates, and cuBLAS does that in place.
bool accumulating_pointwise(const Call& call) {
  const Shape& dy = call.inputs[0].shape;
  const Shape& weights = call.inputs[1].shape;
  return call.fused.addend && accepts(call) && weights.h * weights.w == 1 &&
         call.as<op::ConvDataGradient>().stride == 1 && call.outputs[0].shape == dy.with_channels(weights.c);
}

bool add_linear(std::string_view op, Kernel (*make)(const Call&, Context&)) {
  return Kernels::add({.op = op, .name = "cublas", .accepts = accepts, .prepare = make, .is_3d = true});
}

const bool registered =
    add_linear(op::Linear::kName, prepare<MatrixProduct::forward>) &&
    add_linear(op::LinearDataGradient::kName, prepare<MatrixProduct::data_gradient>) &&
    add_linear(op::LinearWeightGradient::kName, prepare<MatrixProduct::weight_gradient, Stream::kSide>) &&
    Kernels::add({op::ConvDataGradient::kName, "cublas", accumulating_pointwise,
                  prepare<MatrixProduct::data_gradient>, 1});

}  // namespace
}  // namespace gyrus::cuda
