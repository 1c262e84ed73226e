#pragma once

#include "kernels/ops.h"
#include "kernels/portable/launcher.h"

namespace gyrus::portable {

template <int W>
GYRUS_HD Pack<W> standardise(const View<float>& moments, const Site<W>& at, const Pack<W>& x) {
  return (x - moments.per_channel(at, op::kMean)) * moments.per_channel(at, op::kInverseDeviation);
}

template <int W>
GYRUS_HD Pack<W> correction(const View<float>& owed, const Site<W>& at, const Pack<W>& standard) {
  return owed.per_channel(at, op::kOffset) + standard * owed.per_channel(at, op::kTilt);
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
void run(const op::NormStatistics& settings, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]);
  const View<float> moments(call.outputs[0]);
  const auto count = static_cast<float>(x.shape.pixels());
  const float epsilon = settings.epsilon;
  // One pass. Summing distances from one of the pixels keeps a large mean from swamping the variance.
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
  const View<T> x(call.inputs[op::Norm::kX]);
  const Normaliser norm(call);
  const Result<T> y(call);
  launcher.map(Packs{x.shape},
               [=] GYRUS_BODY(auto at) { y.set(at, norm.rescale(at, norm.standardise(at, x(at)))); });
}

// What NormGradient makes of one channel's two sums.
struct NormGradientTotals {
  Normaliser norm;
  View<float> dgamma, dbeta, owed, corrections;
  float share;

  NormGradientTotals(const Call& call, const View<float>& target)
      : norm(call),
        dgamma(call.outputs[op::NormGradient::kDgamma]),
        dbeta(call.outputs[op::NormGradient::kDbeta]),
        owed(call.inputs[op::NormGradient::kOwed]),
        corrections(target),
        share(1 / static_cast<float>(call.inputs[op::NormGradient::kX].shape.pixels())) {}

  GYRUS_HD void write(int channel, float sum_of_g, float sum_of_gs) const {
    const float totals[op::kCorrectionCount] = {sum_of_g, sum_of_gs};
    dbeta.set_scalar(0, channel, sum_of_g);
    dgamma.set_scalar(0, channel, sum_of_gs);
    for (int i = 0; i < op::kCorrectionCount; ++i) {
      corrections.set_scalar(i, channel,
                             totals[i] * share * norm.slope(channel) + (owed ? owed.scalar(i, channel) : 0));
    }
  }
};

// With s the standardised x and g the gradient that arrives:
//   dbeta = sum(g),  dgamma = sum(g s),  dx = gamma / deviation * (g - mean(g) - s mean(g s)).
// The two means are corrections that are known only after a pass over the batch.
template <class T, class Launcher>
void run(const op::NormGradient& settings, const Call& call, Launcher& launcher) {
  using Op = op::NormGradient;
  const View<T> x(call.inputs[Op::kX]), dy(call.inputs[Op::kDy]), y(call.inputs[Op::kY]);
  const View<T> gated(call.outputs[Op::kGatedDy]);
  const Normaliser norm(call);
  const Result<T> dx(call);
  const bool regate = settings.through_relu && !y, defers = static_cast<bool>(call.outputs[Op::kStillOwed]);
  const View<float> corrections(defers ? call.outputs[Op::kStillOwed]
                                       : launcher.scratch_tensor({1, 1, op::kCorrectionCount, x.shape.c}));
  const NormGradientTotals finished(call, corrections);

  launcher.sum(
      Packs{x.shape}, kTerms<2>,
      [=] GYRUS_BODY(auto at, auto* sums) {
        const auto standard = norm.standardise(at, x(at)), slope = norm.slope(at);
        auto g = dy(at);
        if (regate) g = if_greater(norm.rescale(at, standard), 0, g, 0);
        if (y) {
          g = if_greater(y(at), 0, g, 0);
          gated.set(at, g);
        }
        if (defers) dx.set(at, g * slope);
        sums[op::kOffset] += g;
        sums[op::kTilt] += g * standard;
      },
      [=] GYRUS_BODY(int channel, const float* totals) {
        finished.write(channel, totals[op::kOffset], totals[op::kTilt]);
      });
  if (defers) return;

  const View<T> arriving = y ? gated : dy;
  launcher.map(Packs{x.shape}, [=] GYRUS_BODY(auto at) {
    // Loaded ahead of the branch, so that a GPU keeps them in registers.
    const auto standard = norm.standardise(at, x(at)), slope = norm.slope(at);
    const auto excess = correction(corrections, at, standard);
    auto g = arriving(at);
    if (regate) g = if_greater(norm.rescale(at, standard), 0, g, 0);
    dx.set(at, g * slope - excess);
  });
}

template <class T, class Launcher>
void run(const op::NormSettle& settings, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]), gradient(call.inputs[2]), dx(call.outputs[0]);
  const View<float> moments(call.inputs[1]), owed(call.inputs[3]);
  const int first = settings.first;
  launcher.split_packs_at(first);
  launcher.map(Packs{x.shape}, [=] GYRUS_BODY(auto at) {
    auto wide = at;
    wide.channel += first;
    dx.set(at, gradient(wide) - correction(owed, wide, standardise(moments, at, x(at))));
  });
}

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
