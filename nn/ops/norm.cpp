#include "nn/ops.h"

namespace gyrus {
namespace {

Tensor moments_for(Tensor x, int groups = 1) {
  return x.graph().tensor({groups, 1, op::kMomentCount, x.shape().c}, DType::kF32);
}

std::vector<Tensor> norm_gradient(const Node& node, Tensor dy) {
  using Op = op::NormGradient;
  const Tensor x = node.inputs[Op::kX], moments = node.inputs[Op::kMoments];
  const Tensor gamma = node.inputs[Op::kGamma], beta = node.inputs[Op::kBeta];
  const Node* source = x.graph().producer(moments);
  if (source == nullptr || !source->is<op::NormStatistics>() || source->inputs[0] != x) {
    throw Error("{}: has a gradient only with the batch's own moments", op::Norm::kName);
  }
  const Tensor dx = like(x), dgamma = like(gamma), dbeta = like(beta);
  x.graph().record(Op{}, {x, moments, gamma, beta, dy, Tensor(), Tensor()},
                   {dx, dgamma, dbeta, Tensor(), Tensor()},
                   {.in_place = {{Op::kGatedDy, Op::kDy}, {Op::kDx, Op::kDy}, {Op::kDx, Op::kX}}});
  return {dx, Tensor(), dgamma, dbeta};
}

}  // namespace

Tensor batch_moments(Tensor x, float epsilon) {
  return x.graph().record(op::NormStatistics{epsilon}, {x}, {moments_for(x)});
}

Tensor instance_moments(Tensor x, float epsilon) {
  return x.graph().record(op::NormStatistics{epsilon}, {x}, {moments_for(x, x.shape().n)});
}

void track_moments(Tensor moments, Tensor running_mean, Tensor running_variance, float momentum) {
  moments.graph().record(op::NormTrack{momentum}, {moments, Tensor()}, {running_mean, running_variance});
}

Tensor recall_moments(Tensor running_mean, Tensor running_variance, float epsilon) {
  return running_mean.graph().record(op::NormRecall{epsilon}, {running_mean, running_variance, Tensor()},
                                     {moments_for(running_mean)});
}

Tensor normalise(Tensor x, Tensor moments, Tensor gamma, Tensor beta) {
  for (const Tensor operand : {moments, gamma, beta}) {
    require_shapes(operand.shape().c == x.shape().c && operand.type() == DType::kF32, op::Norm::kName, x,
                   operand, "moments, gamma and beta are fp32, with the input's channels");
  }
  require_shapes(moments.shape().n == 1 || moments.shape().n == x.shape().n, op::Norm::kName, x, moments,
                 "the moments are those of the batch, or of each of its samples");
  return x.graph().record(op::Norm{}, {x, moments, gamma, beta}, {like(x)},
                          {.gradient = norm_gradient, .in_place = {{0, op::Norm::kX}}});
}

}  // namespace gyrus
