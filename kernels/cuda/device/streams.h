#pragma once

#include <span>
#include <vector>

#include "kernels/cuda/context.h"
#include "kernels/cuda/library_status.h"
#include "kernels/cuda/owned.h"
#include "kernels/device.h"

namespace gyrus::cuda {

using Replay = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

// One stream of the current GPU, with library handles and a cuBLAS workspace of its own.
class OwnedQueue {
 public:
  OwnedQueue();

  Queue queue() const {
    return {stream_.get(), cublas_.get(), cudnn_.get(), static_cast<int*>(tickets_.get())};
  }
  // Later work on this stream starts after all that `other` has been given so far.
  void wait_for(const OwnedQueue& other) const;

 private:
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<cudaEvent_t, cudaEventDestroy> reached_;
  Owned<void*, cudaFree> cublas_workspace_, tickets_;
  Owned<cublasHandle_t, cublasDestroy> cublas_;
  Owned<cudnnHandle_t, cudnnDestroy> cudnn_;
};

// The main stream and the side stream, as enqueue() wants them.
struct Streams {
  OwnedQueue main, side;

  const OwnedQueue& of(Stream stream) const { return stream == Stream::kMain ? main : side; }
  void fork() const { side.wait_for(main); }
  void join() const { main.wait_for(side); }
  static void start(const Launch& launch);

  void synchronize() const;
  // Records the launches as one graph, without running them.
  Replay capture(std::span<const Launch> launches) const;
  // As Device::time_each, by the GPU's own clock.
  std::vector<double> time_each(std::span<const Launch> launches) const;
};

}  // namespace gyrus::cuda
