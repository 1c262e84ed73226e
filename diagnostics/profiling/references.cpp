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

// The samples that share their moments are a group: the whole batch, or with instance norm each sample.
void statistics(const Operand& x, float epsilon, const Operand& moments) {
  Shape shape = x.shape;
  shape.n /= moments.shape.n;
  const double count = shape.pixels();
  for (int group = 0; group < moments.shape.n; ++group) {
    const float* const values = x.as<float>() + group * shape.size();
    float* const result = moments.as<float>() + group * op::kMomentCount * shape.c;
    const auto means = sum_by_channel(shape, [&](std::int64_t i, int) { return values[i] / count; });
    const auto squares =
        sum_by_channel(shape, [&](std::int64_t i, int c) { return std::pow(values[i] - means[c], 2); });
    for (int c = 0; c < shape.c; ++c) {
      result[op::kMean * shape.c + c] = means[c];
      result[op::kInverseDeviation * shape.c + c] = 1 / std::sqrt(squares[c] / count + epsilon);
      result[op::kUnbiasedVariance * shape.c + c] = squares[c] / std::max(count - 1, 1.0);
    }
  }
}

double activated(Activation activation, double x) { return x < 0 ? x * negative_slope(activation) : x; }

// Its functions take an element of x, and that element's channel.
struct Normalised {
  const float *x, *moments, *gamma, *beta;
  int channels, groups;
  std::int64_t group_size;

  Normalised(const Operand& input, const Operand& its_moments, const Operand& scale, const Operand& shift)
      : x(input.as<float>()),
        moments(its_moments.as<float>()),
        gamma(scale.as<float>()),
        beta(shift.as<float>()),
        channels(input.shape.c),
        groups(its_moments.shape.n),
        group_size(input.shape.size() / groups) {}
  explicit Normalised(const Call& call)
      : Normalised(call.inputs[op::Norm::kX], call.inputs[op::Norm::kMoments], call.inputs[op::Norm::kGamma],
                   call.inputs[op::Norm::kBeta]) {}

  double moment(op::Moment which, std::int64_t i, int c) const {
    return moments[((groups == 1 ? 0 : i / group_size) * op::kMomentCount + which) * channels + c];
  }
  double standard(std::int64_t i, int c) const {
    return (x[i] - moment(op::kMean, i, c)) * moment(op::kInverseDeviation, i, c);
  }
  double scale(std::int64_t i, int c) const { return gamma[c] * moment(op::kInverseDeviation, i, c); }
  double operator()(std::int64_t i, int c) const { return standard(i, c) * gamma[c] + beta[c]; }
};

// The gradient behind the activation. Where its input is within `doubt` of zero, rounding could put it on
// either side of the kink, so dy itself is set to zero there.
std::vector<float> gated_gradient(const Call& call, double doubt) {
  using Op = op::NormGradient;
  const Shape& shape = call.inputs[Op::kX].shape;
  const Normalised norm(call);
  const float* const y = call.inputs[Op::kY].as<float>();
  float* const dy = call.inputs[Op::kDy].as<float>();
  std::vector<float> gated(dy, dy + shape.size());
  if (!call.as<Op>().has_activation()) return gated;
  const float below_zero = negative_slope(call.as<Op>().activation);
  for_each_element(shape, [&](std::int64_t i, int c) {
    const double activation = y != nullptr ? y[i] : norm(i, c);
    if (y == nullptr && std::abs(activation) < doubt) dy[i] = 0;
    gated[i] = activation > 0 ? dy[i] : dy[i] * below_zero;
  });
  return gated;
}

void norm_gradient(const Call& call, double doubt) {
  using Op = op::NormGradient;
  const Normalised norm(call);
  const std::vector<float> gated = gated_gradient(call, doubt);
  const Operand &deferred_in = call.inputs[Op::kDeferredIn], &deferred_out = call.outputs[Op::kDeferredOut];
  const auto earlier = [&](int row, int c) {
    return deferred_in ? deferred_in.as<float>()[row * deferred_in.pitch + c]
                       : 0;  // it may have more channels
  };
  Shape shape = call.inputs[Op::kX].shape;
  shape.n /= norm.groups;
  std::vector<double> dbeta(shape.c), dgamma(shape.c), correction(op::kCorrectionCount * shape.c);
  double *offset = &correction[op::kOffset * shape.c], *slope = &correction[op::kSlope * shape.c];
  for (std::int64_t start = 0; start < std::ssize(gated); start += shape.size()) {
    const auto of_g = sum_by_channel(shape, [&](std::int64_t i, int) { return gated[start + i]; });
    const auto of_g_x_hat = sum_by_channel(
        shape, [&](std::int64_t i, int c) { return gated[start + i] * norm.standard(start + i, c); });
    for (int c = 0; c < shape.c; ++c) {
      dbeta[c] += of_g[c];
      dgamma[c] += of_g_x_hat[c];
      offset[c] = earlier(op::kOffset, c) + norm.scale(start, c) * of_g[c] / shape.pixels();
      slope[c] = earlier(op::kSlope, c) + norm.scale(start, c) * of_g_x_hat[c] / shape.pixels();
    }
    for_each_element(shape, [&](std::int64_t in_group, int c) {
      const std::int64_t i = start + in_group;
      const double applied = deferred_out ? 0 : offset[c] + slope[c] * norm.standard(i, c);
      call.outputs[Op::kDx].as<float>()[i] = gated[i] * norm.scale(i, c) - applied;
    });
  }
  if (deferred_out) std::ranges::copy(correction, deferred_out.as<float>());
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
      activations[i] =
          rounded(static_cast<float>(activated(call.fused.input_activation, norm(i, c))), precision);
    });
    bare.inputs[0].data = activations.data();
  }
  const std::optional<ReferenceResult> result = run_without_attachments(bare);
  if (!result) return result;

  float* const output = call.outputs[0].as<float>();
  for_each_element(call.outputs[0].shape, [&](std::int64_t i, int c) {
    if (call.fused.bias) output[i] += call.fused.bias.as<float>()[c];
    if (call.fused.addend) output[i] += call.fused.addend.as<float>()[i];
    output[i] = activated(call.fused.activation, output[i]);
  });
  if (call.fused.output_moments) statistics(call.outputs[0], call.fused.epsilon, call.fused.output_moments);
  return result;
}

}  // namespace gyrus
