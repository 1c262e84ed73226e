#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "kernels/call.h"
#include "kernels/registry.h"

namespace gyrus {

// Device memory that starts on 256 bytes and holds zeros at first. It must not outlive its device.
using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

struct Launch {
  Kernel kernel;
  Call call;
  // The main stream waits for the side stream before this launch. A side launch always starts after
  // everything before it on the main stream, and a sequence ends with both streams joined.
  bool joins = false;
};

// All that the engine asks of a back end.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string description() const = 0;
  virtual bool is_gpu() const = 0;
  virtual std::size_t free_bytes() const = 0;
  // What `--precision auto` means. It may depend on the settings.
  virtual DType default_precision() const { return is_gpu() ? DType::kBF16 : DType::kF32; }

  virtual Memory allocate(std::size_t bytes) = 0;
  // Both copies follow all earlier work and are complete on return.
  virtual void upload(void* target, const void* source, std::size_t bytes) = 0;
  virtual void download(void* target, const void* source, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  // A copy within the device's memory. It may return before it has finished.
  virtual void copy_within(void* target, const void* source, std::size_t bytes) {
    upload(target, source, bytes);
  }

  // Call it before any kernel is prepared.
  virtual void configure(const DeviceSettings& settings) { settings_ = settings; }
  const DeviceSettings& settings() const { return settings_; }
  // Whether the user chose a kernel for this op. A fusion pass must then not turn it into another op, or that
  // kernel would never run.
  bool has_chosen_kernel(std::string_view op) const { return settings_.choice_for(op) != nullptr; }

  // Whether some kernel can run the call. The fusion passes ask this before they change one.
  virtual bool supports(const Call& call) = 0;
  virtual Kernel prepare(const Call& call) = 0;
  // A function that runs the launches in order, and need not wait for them. A GPU replays one CUDA graph.
  virtual std::function<void()> sequence(std::vector<Launch> launches) = 0;

  // The cudaStream_t behind a GPU's stream, for modules that queue work of their own.
  virtual void* native_stream(Stream) const { return nullptr; }

  // Every implementation of every op.
  virtual std::vector<KernelName> kernels() const { return {}; }
  // Each implementation that can run the call, prepared. The first is the one that prepare() gives.
  virtual std::vector<Kernel> alternatives(const Call& call) { return {prepare(call)}; }
  // Runs the launches once, in order and one at a time, and gives the seconds that each took.
  virtual std::vector<double> time_each(std::span<const Launch> launches) {
    std::vector<double> seconds;
    synchronize();
    for (const Launch& launch : launches) {
      const Stopwatch clock;
      launch.kernel.run(launch.call);
      synchronize();
      seconds.push_back(clock.seconds());
    }
    return seconds;
  }

  // Programs note here which kernels they have planned, so that the user can be told if a kernel that they
  // chose was never used.
  void note_planned(std::string_view op, const Kernel& kernel) {
    if (has_chosen_kernel(op)) planned_.push_back({std::string(op), implementation_of(kernel)});
  }
  const std::vector<KernelName>& planned_of_chosen_ops() const { return planned_; }

  template <class T>
  Memory copy_of(std::span<const T> values) {
    Memory memory = allocate(values.size_bytes());
    upload(memory.get(), values.data(), values.size_bytes());
    return memory;
  }

 private:
  DeviceSettings settings_;
  std::vector<KernelName> planned_;
};

}  // namespace gyrus
