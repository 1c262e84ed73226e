#include <cuda_bf16.h>  // older versions of nccl.h have bf16 only after it
#include <cuda_runtime_api.h>
#include <nccl.h>

#include <exception>

#include "base/error.h"
#include "cluster/modules.h"
#include "kernels/cuda/owned.h"
#include "kernels/cuda/status.h"

namespace gyrus::cluster {
namespace {

using cuda::check;

void check(ncclResult_t status, std::string_view action) {
  if (status == ncclSuccess) return;
  throw Error("NCCL failed to {}: {} ({})", action, ncclGetErrorString(status), ncclGetLastError(nullptr));
}

ncclDataType_t nccl_type(DType type) {
  return type == DType::kBF16 ? ncclBfloat16 : type == DType::kF16 ? ncclFloat16 : ncclFloat32;
}

// Destroying waits for the other ranks, who know nothing of an error here.
ncclResult_t leave(ncclComm_t communicator) {
  return std::uncaught_exceptions() > 0 ? ncclCommAbort(communicator) : ncclCommDestroy(communicator);
}

// The exchanges have a stream of their own, forked from the side stream and so part of the same captured
// graph. On the side stream itself they would hold up the main one, which waits for that before each weight
// gradient.
class NcclAverager : public Averager {
 public:
  NcclAverager(ProcessGroup& group, Device& gpu)
      : main_(static_cast<cudaStream_t>(gpu.native_stream(Stream::kMain))),
        side_(static_cast<cudaStream_t>(gpu.native_stream(Stream::kSide))) {
    gpu.synchronize();  // which also makes it this thread's GPU, the one that NCCL takes
    int lowest = 0, highest = 0;
    check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "tell its priorities");
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest), "create a stream");
    stream_.reset(stream);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    reached_.reset(event);

    ncclUniqueId id{};
    ncclComm_t communicator = nullptr;
    if (group.leads()) check(ncclGetUniqueId(&id), "make an identifier");
    check(ncclCommInitRank(&communicator, group.size, group.from_leader(id), group.rank), "connect the GPUs");
    communicator_.reset(communicator);
  }

  void start(const Buffer& buffer) override {
    make_wait(stream_.get(), side_);
    check(ncclAllReduce(buffer.data, buffer.data, buffer.count, nccl_type(buffer.type), ncclAvg,
                        communicator_.get(), stream_.get()),
          "average gradients");
  }

  void finish() override { make_wait(main_, stream_.get()); }

 private:
  void make_wait(cudaStream_t waiter, cudaStream_t awaited) {
    check(cudaEventRecord(reached_.get(), awaited), "record an event");
    check(cudaStreamWaitEvent(waiter, reached_.get(), 0), "wait for an event");
  }

  cudaStream_t main_, side_;
  cuda::Owned<cudaStream_t, cudaStreamDestroy> stream_;
  cuda::Owned<cudaEvent_t, cudaEventDestroy> reached_;
  // Every graph that captured an exchange must be gone before this is: NCCL waits for that.
  cuda::Owned<ncclComm_t, leave> communicator_;
};

}  // namespace
}  // namespace gyrus::cluster

extern "C" [[gnu::visibility("default")]] gyrus::cluster::CountGpus gyrus_count_gpus;
extern "C" [[gnu::visibility("default")]] gyrus::cluster::OpenNccl gyrus_open_nccl;

int gyrus_count_gpus() {
  int count = 0;
  gyrus::cuda::check(cudaGetDeviceCount(&count), "find a GPU");
  return count;
}

gyrus::Averager* gyrus_open_nccl(gyrus::ProcessGroup& group, gyrus::Device& gpu) {
  return new gyrus::cluster::NcclAverager(group, gpu);
}
