#include <oneapi/dnnl/dnnl.h>

#include "kernels/cpu/conv/addend.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/matrix_product.h"
#include "kernels/ops.h"

namespace gyrus::cpu {
namespace {

template <MatrixProduct (*Describe)(const Call&)>
Kernel prepare(const Call&, Context&) {
  return {[](const Call& call) {
    const MatrixProduct p = Describe(call);
    move_addend_to_output(call);
    const dnnl_status_t status = dnnl_sgemm(p.transpose_a ? 'T' : 'N', p.transpose_b ? 'T' : 'N', p.m, p.n,
                                            p.k, 1, p.a.as<float>(), p.a.pitch, p.b.as<float>(), p.b.pitch,
                                            call.fused.addend ? 1 : 0, p.c.as<float>(), p.c.pitch);
    if (status != dnnl_success) throw Error("{}: oneDNN's sgemm failed with status {}", call.op, int{status});
  }};
}

bool at_most_addend(const Call& call) { return !call.fused.bias && !call.fused.has_activation(); }

const bool registered =
    Kernels::add({op::Linear::kName, "gemm", at_most_addend, prepare<MatrixProduct::forward>}) &&
    Kernels::add(
        {op::LinearDataGradient::kName, "gemm", at_most_addend, prepare<MatrixProduct::data_gradient>}) &&
    Kernels::add(
        {op::LinearWeightGradient::kName, "gemm", at_most_addend, prepare<MatrixProduct::weight_gradient>});

}  // namespace
}  // namespace gyrus::cpu
