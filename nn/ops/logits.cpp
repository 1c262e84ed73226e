#include "nn/logit_ops.h"

namespace gyrus {
namespace {

std::vector<Tensor> listed(const LogitSumTensors& sums, std::string_view op) {
  std::vector tensors{sums.weights, sums.logits};
  if (sums.flips) tensors.push_back(sums.flips);
  for (const Tensor sum : tensors) {
    require_shapes(sum.shape() == sums.weights.shape() && sum.type() == DType::kF32, op, sum, sums.weights,
                   "the sums are fp32, and of one shape");
  }
  return tensors;
}

}  // namespace

void add_logits(const LogitSumTensors& sums, Tensor crops, const VolumeTensors& volumes, Tensor logits,
                Tensor flips, const op::AddLogits& settings) {
  constexpr std::string_view kName = op::AddLogits::kName;
  require_shapes(crops.shape().n == logits.shape().n, kName, crops, logits, "each image has one crop");
  std::vector inputs{crops, volumes.entries, logits};
  if (sums.flips) {
    require_shapes(flips.shape() == logits.shape() && flips.type() == logits.type(), kName, flips, logits,
                   "each logit has one flip logit");
    inputs.push_back(flips);
  }
  logits.graph().record(settings, inputs, listed(sums, kName));
}

void mean_logits(const LogitSumTensors& sums, float background) {
  sums.weights.graph().record(op::MeanLogits{background}, {}, listed(sums, op::MeanLogits::kName));
}

}  // namespace gyrus
