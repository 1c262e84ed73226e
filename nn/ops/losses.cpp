#include "nn/ops.h"

namespace gyrus {
namespace {

template <class Op>
Loss record_loss(const Op& settings, std::vector<Tensor> logits, Tensor labels) {
  Graph& graph = labels.graph();
  Loss loss{graph.tensor(vector_shape(1), DType::kF32)};
  std::vector outputs{loss.value};
  for (const Tensor input : logits) loss.seeds.push_back({input, outputs.emplace_back(like(input))});
  logits.insert(logits.end(), {labels, Tensor()});  // the last is the place of a loss scale
  graph.record(settings, std::move(logits), std::move(outputs));
  return loss;
}

void require_targets(std::string_view op, Tensor logits, Tensor targets) {
  require_shapes(logits.shape() == targets.shape() && targets.type() == DType::kF32, op, logits, targets,
                 "each logit needs one fp32 target");
}

}  // namespace

Loss pixel_loss(Tensor logits, Tensor targets, op::PixelLoss settings) {
  require_targets(op::PixelLoss::kName, logits, targets);
  return record_loss(settings, {logits}, targets);
}

Loss softmax_pixel_loss(Tensor logits, Tensor targets, op::SoftmaxPixelLoss settings) {
  require_targets(op::SoftmaxPixelLoss::kName, logits, targets);
  return record_loss(settings, {logits}, targets);
}

Loss softmax_loss(Tensor logits, Tensor classes) {
  require_shapes(classes.shape() == Shape{logits.shape().pixels(), 1, 1, 1} &&
                     logits.shape().n == classes.shape().n && classes.type() == DType::kI32,
                 op::SoftmaxLoss::kName, logits, classes,
                 "each sample needs one row of logits and one int32 class");
  return record_loss(op::SoftmaxLoss{}, {logits}, classes);
}

Loss uncertainty_loss(Tensor logits, Tensor flip_logits, Tensor targets) {
  require_targets(op::UncertaintyLoss::kName, logits, targets);
  require_targets(op::UncertaintyLoss::kName, flip_logits, targets);
  return record_loss(op::UncertaintyLoss{}, {logits, flip_logits}, targets);
}

Loss mil_loss(Tensor logits, Tensor top_k, op::MilLoss settings) {
  const Shape& map = logits.shape();
  require_shapes(map.c == 1 && map.h >= settings.pool && map.w >= settings.pool &&
                     top_k.shape() == Shape{map.n, 1, 1, 1} && top_k.type() == DType::kI32,
                 op::MilLoss::kName, logits, top_k,
                 "each image needs one map of at least a cell, and one int32 K");
  return record_loss(settings, {logits}, top_k);
}

}  // namespace gyrus
