#include "kernels/device_choices.h"

#include <omp.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/memory.h"
#include "kernels/cpu/cpu_device.h"

namespace gyrus {

DType precision_for(const Device& device, const std::string& name) {
  if (name == "auto") return device.default_precision();
  if (name == "fp16" && !device.is_gpu())
    throw InputError("--precision fp16 needs a GPU. On the CPU use bf16 or fp32, or leave the option out");
  for (const DType type : {DType::kF32, DType::kBF16, DType::kF16}) {
    if (name == name_of(type)) return type;
  }
  throw InputError("--precision {}: no such precision; use auto, fp32, bf16 or fp16", name);
}

int thread_count(int asked) {
  constexpr int kMost = 1024;
  if (asked < 0 || asked > kMost) throw InputError("--threads {}: must be from 1 to {}", asked, kMost);
  if (asked > 0) return asked;
  const int usual = omp_get_max_threads();
  return std::getenv("OMP_NUM_THREADS") != nullptr ? usual : std::min(usual, core_quota().value_or(usual));
}

ThreadCountScope::ThreadCountScope(int asked) : before_(omp_get_max_threads()) {
  cpu::set_threads(thread_count(asked));
}

ThreadCountScope::~ThreadCountScope() { cpu::set_threads(before_); }

}  // namespace gyrus
