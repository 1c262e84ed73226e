#pragma once

#include <string>

#include "kernels/device.h"

// What --precision and --threads mean, for the program and the library alike.
namespace gyrus {

// From auto, fp32, bf16 or fp16.
DType precision_for(const Device& device, const std::string& name);

// `asked` or, if that is 0, as many as OMP_NUM_THREADS, the cores and a container's quota allow.
int thread_count(int asked);

// While it exists, the calling thread's parallel loops have thread_count(asked) threads.
class ThreadCountScope {
 public:
  explicit ThreadCountScope(int asked);
  ~ThreadCountScope();
  ThreadCountScope(const ThreadCountScope&) = delete;
  ThreadCountScope& operator=(const ThreadCountScope&) = delete;

 private:
  int before_;
};

}  // namespace gyrus
