#include "diagnostics/profiling/references.h"

#include <algorithm>
#include <cmath>

#include "kernels/fused_ops.h"
#include "nn/transfer.h"

namespace gyrus {
namespace {

// visit(element, channel)
template <class Visit>
void for_each_element(const Shape& shape, const Visit& visit) {
  for (std::int64_t pixel = 0; pixel < shape.pixels(); ++pixel) {
    for (int channel = 0; channel < shape.c; ++channel) visit(pixel * shape.c + channel, channel);
  }
}

template <class Term>
std::vector<double> sum_by_channel(const Shape& shape, const Term& term) {
  std::vector<double> sums(shape.c);
  for_each_element(shape, [&](std::int64_t i, int c) { sums[c] += term(i, c); });
  return sums;
}

float size_of_sums(const Operand& terms) {
  const auto square = [values = terms.as<float>()](std::int64_t i, int) {
    return 1.0 * values[i] * values[i];
  };
  return static_cast<float>(std::sqrt(std::ranges::max(sum_by_channel(terms.shape, square))));
}

void statistics(const Operand& x, float epsilon, const Operand& moments) {
  const float* const values = x.as<float>();
  const double count = x.shape.pixels();
  const auto means = sum_by_channel(x.shape, [&](std::int64_t i, int) { return values[i] / count; });
  const auto squares =
      sum_by_channel(x.shape, [&](std::int64_t i, int c) { return std::pow(values[i] - means[c], 2); });
  for (int c = 0; c < x.shape.c; ++c) {
    moments.as<float>()[op::kMean * x.shape.c + c] = means[c];
    moments.as<float>()[op::kInverseDeviation * x.shape.c + c] = 1 / std::sqrt(squares[c] / count + epsilon);
    moments.as<float>()[op::kUnbiasedVariance * x.shape.c + c] = squares[c] / std::max(count - 1, 1.0);
  }
}

struct Normalised {
  const float *x, *mean, *inverse_deviation, *gamma, *beta;

  Normalised(const Operand& input, const Operand& moments, const Operand& scale, const Operand& shift)
      : x(input.as<float>()),
        mean(moments.as<float>() + op::kMean * input.shape.c),
        inverse_deviation(moments.as<float>() + op::kInverseDeviation * input.shape.c),
        gamma(scale.as<float>()),
        beta(shift.as<float>()) {}
  explicit Normalised(const Call& call)
      : Normalised(call.inputs[op::Norm::kX], call.inputs[op::Norm::kMoments], call.inputs[op::Norm::kGamma],
                   call.inputs[op::Norm::kBeta]) {}

  double standard(std::int64_t i, int c) const {
    return (static_cast<double>(x[i]) - mean[c]) * inverse_deviation[c];
  }
  double slope(int c) const { return 1.0 * gamma[c] * inverse_deviation[c]; }
  double operator()(std::int64_t i, int c) const { return standard(i, c) * gamma[c] + beta[c]; }
};

// A ReLU whose input is within `doubt` of zero gets no gradient.
void norm_gradient(const Call& call, double doubt) {
  using Op = op::NormGradient;
  const Shape& shape = call.inputs[Op::kX].shape;
  const Normalised norm(call);
  const float* const y = call.inputs[Op::kY].as<float>();
  float* const dy = call.inputs[Op::kDy].as<float>();
  std::vector<float> gated(dy, dy + shape.size());
  if (call.as<Op>().has_activation()) {
    for_each_element(shape, [&](std::int64_t i, int c) {
      const double activation = y != nullptr ? y[i] : norm(i, c);
      if (y == nullptr && std::abs(activation) < doubt) dy[i] = 0;
      gated[i] = activation > 0 ? dy[i] : 0;
    });
  }
  const auto dbeta = sum_by_channel(shape, [&](std::int64_t i, int) { return gated[i]; });
  const auto dgamma =
      sum_by_channel(shape, [&](std::int64_t i, int c) { return gated[i] * norm.standard(i, c); });
  const auto owed_before = [&before = call.inputs[Op::kDeferredIn]](int row, int c) {
    return before ? before.as<float>()[row * before.pitch + c] : 0;  // it may have more channels
  };
  std::vector<double> owed(op::kCorrectionCount * shape.c);
  double *offset = &owed[op::kOffset * shape.c], *tilt = &owed[op::kSlope * shape.c];
  for (int c = 0; c < shape.c; ++c) {
    offset[c] = owed_before(op::kOffset, c) + norm.slope(c) * dbeta[c] / shape.pixels();
    tilt[c] = owed_before(op::kSlope, c) + norm.slope(c) * dgamma[c] / shape.pixels();
  }
  const Operand& still_owed = call.outputs[Op::kDeferredOut];
  if (still_owed) std::ranges::copy(owed, still_owed.as<float>());
  for_each_element(shape, [&](std::int64_t i, int c) {
    const double paid = still_owed ? 0 : offset[c] + tilt[c] * norm.standard(i, c);
    call.outputs[Op::kDx].as<float>()[i] = gated[i] * norm.slope(c) - paid;
  });
  std::ranges::copy(dbeta, call.outputs[Op::kDbeta].as<float>());
  std::ranges::copy(dgamma, call.outputs[Op::kDgamma].as<float>());
  if (call.outputs[Op::kGatedDy]) std::ranges::copy(gated, call.outputs[Op::kGatedDy].as<float>());
}

// The gradient that arrives is not an operand, so none can be set to zero where its ReLU is in doubt.
float conv_norm_gradient(const Call& call) {
  using Op = op::ConvNormGradient;
  const Shape& shape = call.inputs[Op::kX].shape;
  std::vector<float> values(shape.size());
  const Operand arriving{DType::kF32, shape, shape.c, 0, values.data()};
  run_product_reference({op::ConvDataGradient::kName,
                         op::ConvDataGradient{call.as<Op>()},
                         {call.inputs[Op::kDy], call.inputs[Op::kWeights]},
                         {arriving}});
  if (const Operand& addend = call.inputs[Op::kConvAddend])
    for_each_element(shape, [&](std::int64_t i, int) { values[i] += addend.as<float>()[i]; });
  Call norm = call;
  norm.settings = op::NormGradient(call.as<Op>());
  norm.inputs[Op::kDy] = arriving;
  norm_gradient(norm, 0);
  return size_of_sums(arriving);
}

void track_all(const Call& call) {
  const double keep = call.as<op::NormTrackAll>().momentum;
  for (std::size_t i = 0; i < call.inputs.size(); i += 2) {
    const float *moments = call.inputs[i].as<float>(), *bias = call.inputs[i + 1].as<float>();
    float *mean = call.outputs[i].as<float>(), *variance = call.outputs[i + 1].as<float>();
    for (int c = 0, channels = call.inputs[i].shape.c; c < channels; ++c) {
      mean[c] = std::lerp(moments[op::kMean * channels + c] + (bias != nullptr ? bias[c] : 0), mean[c], keep);
      variance[c] = std::lerp(moments[op::kUnbiasedVariance * channels + c], variance[c], keep);
    }
  }
}

void adam(const Call& call) {
  const auto& settings = call.as<op::Adam>();
  const auto& state = *call.inputs[0].as<op::StepState>();
  if (state.loss_scale.skips_this_step != 0) return;
  float *weights = call.outputs[0].as<float>(), *first = call.outputs[1].as<float>(),
        *second = call.outputs[2].as<float>();
  for (std::int64_t i = 0; i < call.outputs[0].shape.size(); ++i) {
    const double g = std::ldexp(1.0 * call.inputs[1].as<float>()[i], -state.loss_scale.gradient_exponent);
    const double m = std::lerp(g, first[i], settings.beta1), v = std::lerp(g * g, second[i], settings.beta2);
    weights[i] -= state.rate * (m / state.first_correction) /
                  (std::sqrt(v / state.second_correction) + settings.epsilon);
    first[i] = m;
    second[i] = v;
    if (call.outputs[3]) call.outputs[3].as<float>()[i] = weights[i];
  }
}

// The pixels that hold the maxima of one image's cells, the largest first.
std::vector<int> sorted_cells(const Operand& map, int pool, int image) {
  const Shape& shape = map.shape;
  const float* const logits = map.as<float>();
  std::vector<int> cells;
  for (int top = 0; top + pool <= shape.h; top += pool) {
    for (int left = 0; left + pool <= shape.w; left += pool) {
      const int corner = (image * shape.h + top) * shape.w + left;
      int best = corner;
      for (int place = 0; place < pool * pool; ++place) {
        const int pixel = corner + place / pool * shape.w + place % pool;
        if (logits[pixel] > logits[best]) best = pixel;
      }
      cells.push_back(best);
    }
  }
  std::ranges::stable_sort(cells, [&](int a, int b) { return logits[a] > logits[b]; });
  return cells;
}

void mil_loss(const Call& call) {
  const auto& settings = call.as<op::MilLoss>();
  const Operand& map = call.inputs[0];
  const auto* const state = call.inputs[2].as<op::StepState>();
  const int exponent = state != nullptr ? state->loss_scale.exponent() : 0;
  const double share = static_cast<double>(settings.weight) / map.shape.n;
  float* const gradient = call.outputs[1].as<float>();
  std::fill_n(gradient, map.shape.size(), 0.0F);
  double loss = 0;
  for (int image = 0; image < map.shape.n; ++image) {
    const int k = call.inputs[1].as<std::int32_t>()[image];
    if (k < 0) continue;
    int place = 0;
    for (const int pixel : sorted_cells(map, settings.pool, image)) {
      const bool selected = place++ < k;
      const double logit = map.as<float>()[pixel];
      loss += share * std::log1p(std::exp(selected ? -logit : logit));
      gradient[pixel] = std::ldexp(share * (1 / (1 + std::exp(-logit)) - (selected ? 1 : 0)), exponent);
    }
  }
  *call.outputs[0].as<float>() = loss;
}

std::optional<ReferenceResult> run_without_attachments(const Call& call) {
  if (call.op == op::NormStatistics::kName) {
    statistics(call.inputs[0], call.as<op::NormStatistics>().epsilon, call.outputs[0]);
  } else if (call.op == op::Norm::kName) {
    const Normalised norm(call);
    for_each_element(call.outputs[0].shape,
                     [&](std::int64_t i, int c) { call.outputs[0].as<float>()[i] = norm(i, c); });
  } else if (call.op == op::NormGradient::kName) {
    norm_gradient(call, 1e-4);
    return ReferenceResult{size_of_sums(call.inputs[op::NormGradient::kDy])};
  } else if (call.op == op::ConvNormGradient::kName) {
    return ReferenceResult{conv_norm_gradient(call)};
  } else if (call.op == op::NormTrackAll::kName) {
    track_all(call);
  } else if (call.op == op::BiasGradient::kName) {
    const Operand& dy = call.inputs[0];
    std::ranges::copy(sum_by_channel(dy.shape, [&](std::int64_t i, int) { return dy.as<float>()[i]; }),
                      call.outputs[0].as<float>());
    return ReferenceResult{size_of_sums(dy)};
  } else if (call.op == op::Adam::kName) {
    adam(call);
  } else if (call.op == op::MilLoss::kName) {
    mil_loss(call);
  } else if (!run_product_reference(call)) {
    return std::nullopt;
  }
  return ReferenceResult{};
}

}  // namespace

std::optional<ReferenceResult> run_reference(const Call& call, DType precision) {
  Call bare = call;
  std::vector<float> activations;
  if (call.fused.input_moments) {
    const Normalised norm(call.inputs[0], call.fused.input_moments, call.fused.input_gamma,
                          call.fused.input_beta);
    activations.resize(call.inputs[0].shape.size());
    for_each_element(call.inputs[0].shape, [&](std::int64_t i, int c) {
      activations[i] = rounded(static_cast<float>(std::max(norm(i, c), 0.0)), precision);
    });
    bare.inputs[0].data = activations.data();
  }
  const std::optional<ReferenceResult> result = run_without_attachments(bare);
  if (!result) return result;

  float* const output = call.outputs[0].as<float>();
  for_each_element(call.outputs[0].shape, [&](std::int64_t i, int c) {
    if (call.fused.bias) output[i] += call.fused.bias.as<float>()[c];
    if (call.fused.addend) output[i] += call.fused.addend.as<float>()[i];
    if (call.fused.has_activation()) output[i] = std::max(output[i], 0.0F);
  });
  if (call.fused.output_moments) statistics(call.outputs[0], call.fused.epsilon, call.fused.output_moments);
  return result;
}

}  // namespace gyrus
