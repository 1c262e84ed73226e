#include "kernels/cuda/device/streams.h"

#include "kernels/cuda/device/fork_join.h"
#include "kernels/cuda/device/profiler_range.h"

namespace gyrus::cuda {
namespace {

// Without a workspace of its own, cuBLAS allocates inside a captured graph. This size suits Hopper.
constexpr std::size_t kCublasWorkspaceBytes = std::size_t{32} << 20;

// For the functions that return a status and write a new handle through their first argument.
template <class Owner, class Create, class... Arguments>
void create(Owner& owner, std::string_view action, Create function, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  check(function(&handle, arguments...), action);
  owner.reset(handle);
}

}  // namespace

OwnedQueue::OwnedQueue() {
  create(stream_, "create a stream", cudaStreamCreateWithFlags, cudaStreamNonBlocking);
  create(reached_, "create an event", cudaEventCreateWithFlags, cudaEventDisableTiming);
  create(cublas_workspace_, "allocate a workspace", cudaMalloc, kCublasWorkspaceBytes);
  create(tickets_, "allocate counters", cudaMalloc, kTickets * sizeof(int));
  check(cudaMemsetAsync(tickets_.get(), 0, kTickets * sizeof(int), stream_.get()), "clear memory");

  create(cublas_, "start", cublasCreate);
  // In this order, because setting the stream forgets the workspace.
  check(cublasSetStream(cublas_.get(), stream_.get()), "take a stream");
  check(cublasSetWorkspace(cublas_.get(), cublas_workspace_.get(), kCublasWorkspaceBytes),
        "take a workspace");
  // The default mode, which has no TF32, and with split sums kept in fp32 too.
  check(cublasSetMathMode(cublas_.get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "set its mode");

  create(cudnn_, "start", cudnnCreate);
  check(cudnnSetStream(cudnn_.get(), stream_.get()), "take a stream");
}

// A wait refers to the event's latest record at the time of the call, so one event serves every time.
void OwnedQueue::wait_for(const OwnedQueue& other) const {
  check(cudaEventRecord(other.reached_.get(), other.stream_.get()), "record an event");
  check(cudaStreamWaitEvent(stream_.get(), other.reached_.get(), 0), "wait for an event");
}

void Streams::start(const Launch& launch) {
  const ProfilerRange range(launch.call.op);
  launch.kernel.run(launch.call);
}

void Streams::synchronize() const {
  check(cudaStreamSynchronize(side.queue().stream), "finish its work");
  check(cudaStreamSynchronize(main.queue().stream), "finish its work");
}

Replay Streams::capture(std::span<const Launch> launches) const {
  cudaStream_t origin = main.queue().stream;
  Owned<cudaGraph_t, cudaGraphDestroy> graph;
  const auto end_capture = [&] {
    cudaGraph_t captured = nullptr;
    const cudaError_t status = cudaStreamEndCapture(origin, &captured);
    graph.reset(captured);
    return status;
  };

  check(cudaStreamBeginCapture(origin, cudaStreamCaptureModeThreadLocal), "begin a capture");
  try {
    enqueue(launches, *this);
  } catch (...) {
    end_capture();       // or the streams would refuse all further work
    cudaGetLastError();  // which that has probably set
    throw;
  }
  check(end_capture(), "end a capture");

  Replay replay;
  // Without the flag, a replay forgets the priorities of the streams that were captured.
  create(replay, "instantiate a graph", cudaGraphInstantiateWithFlags, graph.get(),
         cudaGraphInstantiateFlagUseNodePriority);
  return replay;
}

// Nothing waits until the end, so that the host can run ahead of the GPU.
std::vector<double> Streams::time_each(std::span<const Launch> launches) const {
  std::vector<Owned<cudaEvent_t, cudaEventDestroy>> marks(launches.size() + 1);
  for (auto& mark : marks) create(mark, "create an event", cudaEventCreateWithFlags, cudaEventDefault);
  const auto set_mark = [&](std::size_t index) {
    check(cudaEventRecord(marks[index].get(), main.queue().stream), "record an event");
  };
  for (std::size_t i = 0; i < launches.size(); ++i) {
    set_mark(i);
    enqueue(launches.subspan(i, 1), *this);
  }
  set_mark(launches.size());
  synchronize();

  std::vector<double> seconds(launches.size());
  for (std::size_t i = 0; i < launches.size(); ++i) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, marks[i].get(), marks[i + 1].get()), "read its clock");
    seconds[i] = milliseconds / 1e3;
  }
  return seconds;
}

}  // namespace gyrus::cuda
