#pragma once

#include <nvtx3/nvToolsExt.h>

#include <string>
#include <string_view>

namespace gyrus::cuda {

// Names, for Nsight, the work that this thread queues while the range lasts. Without Nsight it does nothing.
class ProfilerRange {
 public:
  explicit ProfilerRange(std::string_view name) { nvtxRangePushA(std::string(name).c_str()); }
  ~ProfilerRange() { nvtxRangePop(); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
};

}  // namespace gyrus::cuda
