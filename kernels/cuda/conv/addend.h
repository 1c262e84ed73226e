#pragma once

#include "kernels/call.h"
#include "kernels/cuda/status.h"

namespace gyrus::cuda {

// The libraries take an addend only where one flat copy can move it to or from the output's place.
inline bool addend_is_movable(const Call& call) {
  return !call.fused.addend || (call.fused.addend.is_dense() && call.outputs[0].is_dense());
}

inline void copy_addend(const Call& call, void* target, cudaStream_t stream) {
  check(cudaMemcpyAsync(target, call.fused.addend.data, call.fused.addend.bytes(), cudaMemcpyDeviceToDevice,
                        stream),
        "copy an addend");
}

}  // namespace gyrus::cuda
