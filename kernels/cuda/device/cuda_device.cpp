#include <cublasLt.h>

#include <algorithm>

#include "kernels/cuda/conv/conv_plan.h"
#include "kernels/cuda/device/fork_join.h"
#include "kernels/cuda/device/profiler_range.h"
#include "kernels/cuda/device/streams.h"
#include "kernels/cuda/device/with_kernels.h"
#include "kernels/cuda/first_use/autotuner.h"
#include "kernels/cuda/first_use/trials.h"
#include "kernels/open_device.h"

namespace gyrus::cuda {
namespace {

constexpr int kOldestComputeCapability = 8;

std::string cuda_version(cudaError_t (*query)(int*)) {
  int version = 0;
  check(query(&version), "tell its version");
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

template <class Query>
std::string library_version(Query query) {
  int major = 0, minor = 0, patch = 0;
  check(query(MAJOR_VERSION, &major), "tell its version");
  check(query(MINOR_VERSION, &minor), "tell its version");
  check(query(PATCH_LEVEL, &patch), "tell its version");
  return fmt::format("{}.{}.{}", major, minor, patch);
}

// Makes a GPU the calling thread's, if it exists and is new enough.
cudaDeviceProp open_gpu(int index) {
  int driver = 0, count = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0) throw Error("no NVIDIA driver was found");
  check(cudaGetDeviceCount(&count), "find a GPU");
  if (index >= count) throw Error("this machine has {} GPUs, numbered from 0", count);
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "describe the GPU");
  if (properties.major < kOldestComputeCapability) {
    throw Error("the {} has compute capability {}.{}, and {}.0 or later is needed", properties.name,
                properties.major, properties.minor, kOldestComputeCapability);
  }
  check(cudaSetDevice(index), "open the GPU");
  return properties;
}

std::string describe(const cudaDeviceProp& gpu) {
  return fmt::format("{}, {} MB, sm_{}{}, driver for CUDA {}, runtime {}, cuDNN {}, cuBLAS {}, cuBLASLt {}",
                     gpu.name, gpu.totalGlobalMem >> 20, gpu.major, gpu.minor,
                     cuda_version(cudaDriverGetVersion), cuda_version(cudaRuntimeGetVersion),
                     library_version(cudnnGetProperty), library_version(cublasGetProperty),
                     library_version(cublasLtGetProperty));
}

// CUDA's release notes warn that before 13.2, on these chips, a product of cuBLAS may be wrong while another
// kernel runs beside it. A trial runs one kernel at a time, and would not see that.
bool kernels_may_overlap(const cudaDeviceProp& gpu) {
  return (gpu.major != 10 && gpu.major != 11) || cublasLtGetCudartVersion() >= 13020;
}

class CudaDevice : public WithKernels<Device> {
 public:
  CudaDevice(int index, const cudaDeviceProp& gpu) : index_(index), description_(describe(gpu)) {
    const OwnedQueue& beside = kernels_may_overlap(gpu) ? streams_.side : streams_.main;
    lend({streams_.main.queue(), beside.queue(), &planner_}, &tuner_);
    // A driver finds out only at a launch that the module has no code for this chip.
    trials_.launch_any_kernel();
  }

  std::string description() const override { return description_; }
  bool is_gpu() const override { return true; }
  std::size_t free_bytes() const override {
    const auto turn = take_turn();
    std::size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total), "measure its memory");
    return free + trials_.held_bytes();
  }

  Memory allocate(std::size_t bytes) override {
    const auto turn = take_turn();
    trials_.release_memory();
    bytes = std::max<std::size_t>(bytes, 1);
    void* start = nullptr;
    const cudaError_t status = cudaMalloc(&start, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // the caller may go on with less, and the libraries must not find this error
      throw Error("out of GPU memory: {} MB more were needed, and {} MB are free", bytes >> 20,
                  free_bytes() >> 20);
    }
    check(status, "allocate memory");
    // cudaFree waits for the kernels that may still be using the memory, which no capture may be open for.
    Memory memory(static_cast<std::byte*>(start), [this](std::byte* owned) {
      const auto last_turn = take_turn();
      cudaFree(owned);
    });
    check(cudaMemsetAsync(start, 0, bytes, main_stream()), "clear memory");
    return memory;
  }
  void upload(void* target, const void* source, std::size_t bytes) override { copy(target, source, bytes); }
  void download(void* target, const void* source, std::size_t bytes) override { copy(target, source, bytes); }
  void synchronize() override {
    const auto turn = take_turn();
    streams_.synchronize();
  }

  void copy_within(void* target, const void* source, std::size_t bytes) override {
    const auto turn = take_turn();
    check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, main_stream()), "copy memory");
  }
  void* native_stream(Stream stream) const override { return streams_.of(stream).queue().stream; }

  // The libraries load code and allocate on first use, which a capture forbids. So the first run is made of
  // ordinary launches, and counts as a run; the capture that follows it executes nothing.
  std::function<void()> sequence(std::vector<Launch> launches) override {
    return [this, launches = std::move(launches), replay = std::make_shared<Replay>()] {
      const auto turn = take_turn();
      const ProfilerRange range(*replay ? "step" : "first step and capture");
      if (*replay) return check(cudaGraphLaunch(replay->get(), main_stream()), "replay a graph");
      enqueue(launches, streams_);
      streams_.synchronize();
      *replay = streams_.capture(launches);
    };
  }

  std::vector<double> time_each(std::span<const Launch> launches) override {
    const auto turn = take_turn();
    return streams_.time_each(launches);
  }

 private:
  cudaStream_t main_stream() const { return streams_.main.queue().stream; }
  // This worked in open_gpu(), so it fails only after an error that every later call reports too.
  void select() const override { cudaSetDevice(index_); }

  void copy(void* target, const void* source, std::size_t bytes) {
    const auto turn = take_turn();
    synchronize();
    if (bytes == 0) return;
    copy_within(target, source, bytes);
    synchronize();
  }

  int index_;
  std::string description_;
  Streams streams_;  // made on the GPU that open_gpu() has just selected
  ConvPlanner planner_{streams_.main.queue().cudnn};
  Trials trials_{*this, streams_.main.queue()};
  Autotuner tuner_{description_, user_cache_folder(), std::bind_front(&Trials::begin, &trials_)};
};

}  // namespace
}  // namespace gyrus::cuda

extern "C" [[gnu::visibility("default")]] gyrus::OpenCuda gyrus_open_cuda;

gyrus::Device* gyrus_open_cuda(int index) {
  return new gyrus::cuda::CudaDevice(index, gyrus::cuda::open_gpu(index));
}

// For kernels that the program has registered, whose registry is not the module's.
extern "C" [[gnu::visibility("default")]] void gyrus_add_cuda_kernel(
    const gyrus::cuda::Kernels::Entry& kernel) {
  gyrus::cuda::Kernels::add(kernel);
}
