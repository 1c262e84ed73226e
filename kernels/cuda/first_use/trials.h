#pragma once

#include "kernels/cuda/first_use/autotuner.h"
#include "kernels/device.h"

namespace gyrus::cuda {

// Runs kernels on seeded data in memory of their own, compares their results with a reference, and times
// them.
class Trials {
 public:
  Trials(Device& device, const Queue& queue) : device_(device), queue_(queue) {}

  // An Autotuner::Examiner. The call and the reference must outlive the trial.
  Autotuner::Trial begin(const Call& call, const Kernel* reference);

  // Throws Error if the device cannot run this build's kernels at all.
  void launch_any_kernel();

  // One block serves trial after trial. The device takes it back when it needs memory for anything else.
  std::size_t held_bytes() const { return held_bytes_; }
  void release_memory();

 private:
  class OfCall;

  // Null if the device has not that much.
  std::byte* memory(std::size_t bytes);

  Device& device_;
  Queue queue_;
  Memory memory_;
  std::size_t held_bytes_ = 0;
};

}  // namespace gyrus::cuda
