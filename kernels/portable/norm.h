#pragma once

#include "kernels/ops.h"
#include "kernels/portable/launcher.h"

// Batch and instance normalisation; kernels/ops.h has the formulas. A "group" is the samples that share their
// moments: the whole batch, or one sample. Each kernel works on one group after another.
namespace gyrus::portable {

// x_hat
template <int W>
GYRUS_HD Pack<W> standardise(const View<float>& moments, const Site<W>& at, const Pack<W>& x) {
  return (x - moments.per_channel(at, op::kMean)) * moments.per_channel(at, op::kInverseDeviation);
}

// offset + slope * x_hat
template <int W>
GYRUS_HD Pack<W> correction(const View<float>& deferred, const Site<W>& at, const Pack<W>& standard) {
  return deferred.per_channel(at, op::kOffset) + standard * deferred.per_channel(at, op::kSlope);
}

// The per-channel operands that Norm, NormGradient and NormFold share.
struct Normaliser {
  View<float> moments, gamma, beta;

  explicit Normaliser(const Call& call)
      : moments(call.inputs[op::Norm::kMoments]),
        gamma(call.inputs[op::Norm::kGamma]),
        beta(call.inputs[op::Norm::kBeta]) {}
  Normaliser(const Operand& its_moments, const Operand& its_gamma, const Operand& its_beta)
      : moments(its_moments), gamma(its_gamma), beta(its_beta) {}

  GYRUS_HD int groups() const { return moments.shape.n; }
  GYRUS_HD Normaliser group(int index) const {
    Normaliser part = *this;
    part.moments = moments.group(index, groups());
    return part;
  }

  template <int W>
  GYRUS_HD Pack<W> standardise(const Site<W>& at, const Pack<W>& x) const {
    return portable::standardise(moments, at, x);
  }
  template <int W>
  GYRUS_HD Pack<W> rescale(const Site<W>& at, const Pack<W>& standard) const {
    return standard * gamma.per_channel(at) + beta.per_channel(at);
  }
  template <int W>
  GYRUS_HD Pack<W> slope(const Site<W>& at) const {
    return gamma.per_channel(at) * moments.per_channel(at, op::kInverseDeviation);
  }
  GYRUS_HD float slope(int channel) const {
    return gamma.scalar(0, channel) * moments.scalar(op::kInverseDeviation, channel);
  }
};

GYRUS_HD void set_moments(const View<float>& moments, int channel, float mean, float variance, float count,
                          float epsilon) {
  variance = variance < 0 ? 0 : variance;  // from rounding; NaN stays
  moments.set_scalar(op::kMean, channel, mean);
  moments.set_scalar(op::kInverseDeviation, channel, 1 / sqrtf(variance + epsilon));
  moments.set_scalar(op::kUnbiasedVariance, channel, variance * count / fmaxf(count - 1, 1));
}

template <class T, class Launcher>
void measure_group(View<T> x, View<float> moments, float epsilon, Launcher& launcher) {
  const auto count = static_cast<float>(x.shape.pixels());
  // variance = mean(d^2) - mean(d)^2, where d is the distance from any fixed value. With one of the pixels as
  // that value, and not zero, a large mean does not round the variance away.
  const int origin = x.pixel(0, x.shape.h / 2, x.shape.w / 2);
  launcher.sum(
      Packs{x.shape}, kTerms<2>,
      [=] GYRUS_BODY(auto at, auto* sums) {
        const auto distance = x(at) - x(at, origin);
        sums[0] += distance;
        sums[1] += distance * distance;
      },
      [=] GYRUS_BODY(int channel, const float* totals) {
        const float mean_distance = totals[0] / count;
        set_moments(moments, channel, x.scalar(origin, channel) + mean_distance,
                    totals[1] / count - mean_distance * mean_distance, count, epsilon);
      });
}

template <class T, class Launcher>
void run(const op::NormStatistics& settings, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]);
  const View<float> moments(call.outputs[0]);
  for (int i = 0, groups = moments.shape.n; i < groups; ++i)
    measure_group(x.group(i, groups), moments.group(i, groups), settings.epsilon, launcher);
}

template <class Value>
GYRUS_HD Value running_average(const Value& so_far, const Value& latest, float keep) {
  return so_far * keep + latest * (1 - keep);
}

template <class T, class Launcher>
void run(const op::NormTrack& settings, const Call& call, Launcher& launcher) {
  const View<float> moments(call.inputs[0]), bias(call.inputs[1]);
  const View<float> mean(call.outputs[0]), variance(call.outputs[1]);
  const float keep = settings.momentum;
  launcher.map(Scalars{mean.shape}, [=] GYRUS_BODY(Site<1> at) {
    const Pack<1> batch_mean = moments(at, op::kMean) + (bias ? bias(at) : 0);
    mean.set(at, running_average(mean(at), batch_mean, keep));
    variance.set(at, running_average(variance(at), moments(at, op::kUnbiasedVariance), keep));
  });
}

template <class T, class Launcher>
void run(const op::NormRecall& settings, const Call& call, Launcher& launcher) {
  const View<float> mean(call.inputs[0]), variance(call.inputs[1]), bias(call.inputs[2]);
  const View<float> moments(call.outputs[0]);
  const float epsilon = settings.epsilon;
  launcher.map(Scalars{mean.shape}, [=] GYRUS_BODY(Site<1> at) {
    const int c = at.channel;
    moments.set_scalar(op::kMean, c, mean.scalar(0, c) - (bias ? bias.scalar(0, c) : 0));
    moments.set_scalar(op::kInverseDeviation, c, 1 / sqrtf(variance.scalar(0, c) + epsilon));
    moments.set_scalar(op::kUnbiasedVariance, c, variance.scalar(0, c));
  });
}

template <class T, class Launcher>
void run(const op::Norm&, const Call& call, Launcher& launcher) {
  for (int i = 0, groups = Normaliser(call).groups(); i < groups; ++i) {
    const View<T> x = View<T>(call.inputs[op::Norm::kX]).group(i, groups);
    const Normaliser norm = Normaliser(call).group(i);
    const Result<T> y = Result<T>(call).group(i, groups);
    launcher.map(Packs{x.shape},
                 [=] GYRUS_BODY(auto at) { y.set(at, norm.rescale(at, norm.standardise(at, x(at)))); });
  }
}

// Turns one channel's sum(g) and sum(g x_hat) over one group into that group's correction, and into dbeta and
// dgamma, which add up over the groups.
struct NormGradientTotals {
  Normaliser norm;
  View<float> dgamma, dbeta, deferred, corrections;
  float share;  // of one pixel in a mean
  bool is_first_group;

  NormGradientTotals(const Call& call, const View<float>& target, int group = 0)
      : norm(Normaliser(call).group(group)),
        dgamma(call.outputs[op::NormGradient::kDgamma]),
        dbeta(call.outputs[op::NormGradient::kDbeta]),
        deferred(call.inputs[op::NormGradient::kDeferredIn]),
        corrections(target),
        share(static_cast<float>(Normaliser(call).groups()) /
              static_cast<float>(call.inputs[op::NormGradient::kX].shape.pixels())),
        is_first_group(group == 0) {}

  GYRUS_HD void write(int channel, float sum_of_g, float sum_of_gs) const {
    const float totals[op::kCorrectionCount] = {sum_of_g, sum_of_gs};
    dbeta.set_scalar(0, channel, is_first_group ? sum_of_g : dbeta.scalar(0, channel) + sum_of_g);
    dgamma.set_scalar(0, channel, is_first_group ? sum_of_gs : dgamma.scalar(0, channel) + sum_of_gs);
    for (int i = 0; i < op::kCorrectionCount; ++i) {
      corrections.set_scalar(
          i, channel, totals[i] * share * norm.slope(channel) + (deferred ? deferred.scalar(i, channel) : 0));
    }
  }
};

// The first pass sums dbeta = sum(g) and dgamma = sum(g x_hat), which give the correction. The second writes
//   dx = scale * g - (offset + slope * x_hat).
// If the correction is deferred, the first pass writes dx = scale * g, and there is no second.
template <class T, class Launcher>
void differentiate_group(Activation activation, const Call& call, int group, Launcher& launcher) {
  using Op = op::NormGradient;
  const int groups = Normaliser(call).groups();
  const auto part = [&](const Operand& operand) { return View<T>(operand).group(group, groups); };
  const View<T> x = part(call.inputs[Op::kX]), dy = part(call.inputs[Op::kDy]);
  const View<T> y = part(call.inputs[Op::kY]), gated = part(call.outputs[Op::kGatedDy]);
  const Normaliser norm = Normaliser(call).group(group);
  const Result<T> dx = Result<T>(call).group(group, groups);
  const bool regate = activation != Activation::kNone && !y;
  const bool defers = static_cast<bool>(call.outputs[Op::kDeferredOut]);
  const View<float> corrections(defers ? call.outputs[Op::kDeferredOut]
                                       : launcher.scratch_tensor({1, 1, op::kCorrectionCount, x.shape.c}));
  const NormGradientTotals finished(call, corrections, group);

  launcher.sum(
      Packs{x.shape}, kTerms<2>,
      [=] GYRUS_BODY(auto at, auto* sums) {
        const auto standard = norm.standardise(at, x(at)), slope = norm.slope(at);
        auto g = dy(at);
        if (regate) g = activation_gradient(activation, norm.rescale(at, standard), g);
        if (y) {
          g = activation_gradient(activation, y(at), g);
          gated.set(at, g);
        }
        if (defers) dx.set(at, g * slope);
        sums[op::kOffset] += g;
        sums[op::kSlope] += g * standard;
      },
      [=] GYRUS_BODY(int channel, const float* totals) {
        finished.write(channel, totals[op::kOffset], totals[op::kSlope]);
      });
  if (defers) return;

  const View<T> arriving = y ? gated : dy;
  launcher.map(Packs{x.shape}, [=] GYRUS_BODY(auto at) {
    // Loaded ahead of the branch, so that a GPU keeps them in registers.
    const auto standard = norm.standardise(at, x(at)), slope = norm.slope(at);
    const auto excess = correction(corrections, at, standard);
    auto g = arriving(at);
    if (regate) g = activation_gradient(activation, norm.rescale(at, standard), g);
    dx.set(at, g * slope - excess);
  });
}

template <class T, class Launcher>
void run(const op::NormGradient& settings, const Call& call, Launcher& launcher) {
  for (int group = 0; group < Normaliser(call).groups(); ++group)
    differentiate_group<T>(settings.activation, call, group, launcher);
}

template <class T, class Launcher>
void run(const op::NormCorrect& settings, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]), gradient(call.inputs[2]), dx(call.outputs[0]);
  const View<float> moments(call.inputs[1]), deferred(call.inputs[3]);
  const int first = settings.first;
  launcher.split_packs_at(first);
  launcher.map(Packs{x.shape}, [=] GYRUS_BODY(auto at) {
    auto wide = at;
    wide.channel += first;
    dx.set(at, gradient(wide) - correction(deferred, wide, standardise(moments, at, x(at))));
  });
}

// norm(conv(x, w)) = conv(x, w * scale) + (beta - mean * scale),  where  scale = gamma / sqrt(variance +
// epsilon)
template <class T, class Launcher>
void run(const op::NormFold&, const Call& call, Launcher& launcher) {
  const View<T> weights(call.inputs[0]), folded(call.outputs[0]);
  const View<float> bias(call.outputs[1]);
  const Normaliser norm(call);
  launcher.map(Packs{weights.shape},
               [=] GYRUS_BODY(auto at) { folded.set(at, weights(at) * norm.slope(at.n / weights.shape.d)); });
  launcher.map(Scalars{bias.shape}, [=] GYRUS_BODY(Site<1> at) {
    bias.set(at, norm.rescale(at, norm.standardise(at, Pack<1>(0))));
  });
}

}  // namespace gyrus::portable
