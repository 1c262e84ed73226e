#pragma once

#include "kernels/logit_ops.h"
#include "nn/batch_ops.h"

// Records the ops of kernels/logit_ops.h, which gather the logits of slices into a volume on the device.
namespace gyrus {

// External fp32 tensors of one shape, with a value for each voxel and target. `flips` may be absent.
struct LogitSumTensors {
  Tensor weights, logits, flips;
};

// `flips` is read only if `sums` has flips.
void add_logits(const LogitSumTensors& sums, Tensor crops, const VolumeTensors& volumes, Tensor logits,
                Tensor flips, const op::AddLogits& settings);
void mean_logits(const LogitSumTensors& sums, float background);

}  // namespace gyrus
