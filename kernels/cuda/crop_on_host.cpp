// Batches from volumes that do not fit the GPU. The host cuts them, as a node of the step's graph, and only
// the crops and the finished batch pass through pinned memory.

#include <algorithm>
#include <optional>
#include <thread>

#include "kernels/cuda/context.h"
#include "kernels/cuda/owned.h"
#include "kernels/cuda/precision.h"
#include "kernels/cuda/status.h"
#include "kernels/cuda/thread_pool.h"
#include "kernels/portable/crop.h"

namespace gyrus::cuda {
namespace {

// A thread takes a slice at a time, so that several can wait for a mapped file's pages at once.
struct SampleLauncher {
  ThreadPool& threads;

  template <class Body>
  void map(portable::Scalars domain, const Body& body) const {
    const Shape shape = domain.shape;
    threads.run(shape.slices(), [&, area = shape.h * shape.w](int slice) {
      for (int pixel = slice * area; pixel < (slice + 1) * area; ++pixel)
        body(portable::Site<1>(shape, pixel, 0));
    });
  }
};

// A call with its crops and its result in pinned memory, and the threads that make it.
class HostCall {
 public:
  template <class Op, class T>
  // NOLINTNEXTLINE(bugprone-exception-escape): the driver calls it, and the call holds an Op
  static void crop(void* host_call) noexcept {
    auto& host = *static_cast<HostCall*>(host_call);
    SampleLauncher launcher{*host.threads_};
    portable::run<T>(host.call_.as<Op>(), host.call_, launcher);
  }

  void enqueue(const Call& bound, cudaHostFn_t body, cudaStream_t stream) {
    // A kernel's first run is never part of a capture, so it may allocate.
    if (!result_) {
      call_ = plain_form(bound);
      call_.inputs[1].data = bound.inputs[1].data;
      threads_.emplace(
          std::clamp<int>(std::thread::hardware_concurrency(), 1, bound.outputs[0].shape.slices()));
      crops_ = pin(call_.inputs[0]);
      result_ = pin(call_.outputs[0]);
    }
    check(cudaMemcpyAsync(crops_.get(), bound.inputs[0].data, bound.inputs[0].bytes(), cudaMemcpyDefault,
                          stream),
          "copy crops to the host");
    check(cudaLaunchHostFunc(stream, body, this), "queue cropping on the host");
    const Operand& result = bound.outputs[0];
    const std::size_t row = result.shape.c * size_of(result.type);
    check(result.is_dense()
              ? cudaMemcpyAsync(result.data, result_.get(), result.bytes(), cudaMemcpyDefault, stream)
              : cudaMemcpy2DAsync(result.data, result.pitch * size_of(result.type), result_.get(), row, row,
                                  result.shape.pixels(), cudaMemcpyDefault, stream),
          "copy a batch to the GPU");
  }

 private:
  using Pinned = Owned<void*, cudaFreeHost>;

  static Pinned pin(Operand& operand) {
    check(cudaMallocHost(&operand.data, operand.bytes()), "pin memory for a batch");
    return Pinned(operand.data);
  }

  Call call_;
  std::optional<ThreadPool> threads_;
  Pinned crops_, result_;
};

template <class Op>
Kernel prepare(const Call& call, Context& context) {
  const cudaHostFn_t body =
      with_type(call.precision(), []<class T>() -> cudaHostFn_t { return HostCall::crop<Op, T>; });
  return {[=, host = std::make_shared<HostCall>(), stream = context.main.stream](const Call& bound) {
    host->enqueue(bound, body, stream);
  }};
}

template <class Op>
bool add() {
  const auto accepts = [](const Call& call) { return call.as<Op>().on_host && !call.has_epilogue(); };
  return Kernels::add({Op::kName, "host", accepts, prepare<Op>, 1});
}

const bool registered = add<op::CropImages>() && add<op::CropTargets>();

}  // namespace
}  // namespace gyrus::cuda
