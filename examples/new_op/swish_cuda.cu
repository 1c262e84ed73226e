#include <gyrus/cuda_kernels.h>

#include "swish.h"

namespace example {
namespace {

using namespace gyrus;

// A thread for each element.
template <class Op, class... Floats>
__global__ void apply(Op op, std::int64_t count, float* output, const Floats*... inputs) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) output[i] = op(inputs[i]...);
}

// A kernel only queues work on the device's stream, and never waits: the step is captured as a CUDA graph.
template <class Op, int... kInputs>
Kernel prepare(const Call&, cuda::Context& context) {
  return {.run = [stream = context.main.stream](const Call& call) {
    const std::int64_t count = call.outputs[0].shape.size();
    apply<<<divide_up<std::int64_t>(count, 256), 256, 0, stream>>>(
        call.as<Op>(), count, call.outputs[0].as<float>(), call.inputs[kInputs].as<float>()...);
    cuda::check(cudaGetLastError(), "launch swish");
  }};
}

// open_device() hands these to the CUDA module when it loads that.
const bool registered =
    cuda::Kernels::add({Swish::kName, "threads", is_plain, prepare<Swish, 0>}) &&
    cuda::Kernels::add({SwishGradient::kName, "threads", is_plain, prepare<SwishGradient, 0, 1>});

}  // namespace
}  // namespace example
