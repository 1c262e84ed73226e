// A matrix product of your own for the GPU, as a plugin. ../CMakeLists.txt builds it where there is nvcc:
//
//   gyrus bench --plugin my_cuda_kernel.so --op linear.fwd --shape 4096,512 --filters 256 --precision fp32
#include <gyrus/cuda_kernels.h>

namespace {

using namespace gyrus;

// x (rows, in), weights (out, in) -> y (rows, out), with a thread for each element of y.
__global__ void multiply(const float* x, const float* weights, float* y, std::int64_t rows, int in, int out) {
  const std::int64_t index = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= rows * out) return;
  const std::int64_t row = index / out, column = index % out;
  float sum = 0;
  for (int c = 0; c < in; ++c) sum += x[row * in + c] * weights[column * in + c];
  y[index] = sum;
}

bool accepts(const Call& call) { return !call.has_epilogue() && call.is_dense(); }

// A kernel only queues work on the device's stream, and never waits: it is captured in a CUDA graph.
Kernel prepare(const Call&, cuda::Context& context) {
  return {.run = [stream = context.main.stream](const Call& call) {
    const Operand &x = call.inputs[0], &weights = call.inputs[1], &y = call.outputs[0];
    multiply<<<divide_up<std::int64_t>(y.shape.size(), 256), 256, 0, stream>>>(
        x.as<float>(), weights.as<float>(), y.as<float>(), y.shape.pixels(), x.shape.c, y.shape.c);
    cuda::check(cudaGetLastError(), "launch multiply");
  }};
}

const bool registered = cuda::Kernels::add({.op = op::Linear::kName,
                                            .name = "mine",
                                            .accepts = accepts,
                                            .prepare = prepare,
                                            .precisions = {DType::kF32},
                                            .is_3d = true});  // a linear op sees only rows

}  // namespace
