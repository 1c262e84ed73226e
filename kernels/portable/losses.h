#pragma once

#include "kernels/ops.h"
#include "kernels/portable/gradient_scale.h"
#include "kernels/portable/launcher.h"
#include "kernels/portable/logistic.h"

namespace gyrus::portable {

// What the pixel losses sum over the labelled elements of one channel, with p a probability and t its target.
struct PixelSums {
  static constexpr float kSmoothing = 1;  // makes Dice 1 when both sides are empty

  float count, cross_entropy;
  float overlap, mass;  // sum(p t), and sum(p + t)

  GYRUS_HD float dice() const { return (2 * overlap + kSmoothing) / (mass + kSmoothing); }
  GYRUS_HD void operator+=(const PixelSums& more) {
    *this = {count + more.count, cross_entropy + more.cross_entropy, overlap + more.overlap,
             mass + more.mass};
  }
};

// Three steps: sum over the pixels, turn the sums into the loss, and write the gradient
//
//   dz = (p - t) / elements - dice_weight / channels * (2 t - Dice) / (sum(p + t) + 1) * p (1 - p)
template <class T, class Launcher>
void run(const op::PixelLoss& settings, const Call& call, Launcher& launcher) {
  const View<T> logits(call.inputs[0]), dlogits(call.outputs[1]);
  const View<float> targets(call.inputs[1]), loss(call.outputs[0]);
  const int channels = logits.shape.c;
  const GradientScale scale(call.inputs.at(2));
  const float dice_weight = settings.dice_weight;
  auto* const by_channel = reinterpret_cast<PixelSums*>(launcher.scratch(4 * channels));
  float* const shares = launcher.scratch(2);  // of one element's cross-entropy; of one channel's Dice

  launcher.sum(
      Scalars{logits.shape}, kTerms<4>,
      [=] GYRUS_BODY(Site<1> at, Pack<1> * sums) {
        const float target = targets.scalar(at.pixel, at.channel);
        if (target < 0) return;
        const Logistic z(logits.scalar(at.pixel, at.channel));
        sums[0] += 1;
        sums[1] += z.loss(target);
        sums[2] += z.probability() * target;
        sums[3] += z.probability() + target;
      },
      [=] GYRUS_BODY(int channel, const float* totals) {
        by_channel[channel] = {totals[0], totals[1], totals[2], totals[3]};
      });

  launcher.map(Scalars{loss.shape}, [=] GYRUS_BODY(Site<1> at) {
    float count = 0, cross_entropy = 0, labelled_channels = 0, dice_loss = 0;
    for (int channel = 0; channel < channels; ++channel) {
      count += by_channel[channel].count;
      cross_entropy += by_channel[channel].cross_entropy;
      labelled_channels += by_channel[channel].count > 0 ? 1 : 0;
      dice_loss += 1 - by_channel[channel].dice();
    }
    shares[0] = 1 / fmaxf(count, 1);
    shares[1] = dice_weight / fmaxf(labelled_channels, 1);
    loss.set(at, cross_entropy * shares[0] + dice_loss * shares[1]);
  });

  launcher.map(Scalars{logits.shape}, [=] GYRUS_BODY(Site<1> at) {
    const float target = targets.scalar(at.pixel, at.channel);
    if (target < 0) return dlogits.set(at, 0);
    const Logistic z(logits.scalar(at.pixel, at.channel));
    const PixelSums& sums = by_channel[at.channel];
    const float ddice = (2 * target - sums.dice()) / (sums.mass + PixelSums::kSmoothing) * z.slope();
    dlogits.set(at, scale(z.loss_gradient(target) * shares[0] - ddice * shares[1]));
  });
}

// log(sum(exp(z))) over one pixel's logits z. The largest is taken out first, so that exp cannot overflow.
template <class T>
GYRUS_HD float log_sum_exp(const View<T>& logits, int pixel) {
  float largest = -INFINITY, total = 0;
  for (int c = 0; c < logits.shape.c; ++c) largest = fmaxf(largest, logits.scalar(pixel, c));
  for (int c = 0; c < logits.shape.c; ++c) total += expf(logits.scalar(pixel, c) - largest);
  return largest + logf(total);
}

// loss = mean over samples of log_sum_exp(z) - z[class],  and  dz = (softmax(z) - one_hot(class)) / samples
template <class T, class Launcher>
void run(const op::SoftmaxLoss&, const Call& call, Launcher& launcher) {
  const View<T> logits(call.inputs[0]), dlogits(call.outputs[1]);
  const View<std::int32_t> classes(call.inputs[1]);
  const View<float> loss(call.outputs[0]);
  const GradientScale scale(call.inputs.at(2));
  const float share = 1 / static_cast<float>(logits.shape.n);
  float* const log_totals = launcher.scratch(logits.shape.n);

  launcher.sum(
      Scalars{classes.shape}, kTerms<1>,
      [=] GYRUS_BODY(Site<1> at, Pack<1> * sums) {
        log_totals[at.pixel] = log_sum_exp(logits, at.pixel);
        sums[0] += log_totals[at.pixel] - logits.scalar(at.pixel, *classes.address(at.pixel, 0));
      },
      [=] GYRUS_BODY(int, const float* totals) { loss.set_scalar(0, 0, totals[0] * share); });

  launcher.map(Scalars{logits.shape}, [=] GYRUS_BODY(Site<1> at) {
    const float probability = expf(logits.scalar(at.pixel, at.channel) - log_totals[at.pixel]);
    const float target = at.channel == *classes.address(at.pixel, 0) ? 1 : 0;
    dlogits.set(at, scale((probability - target) * share));
  });
}

// F(p, t) = miss^2 * BCE(p, t), where miss = p + t - 2 p t is the chance that p and t disagree.
struct FocalTerm {
  float value, dlogit, dtarget;

  GYRUS_HD FocalTerm(float logit, float target) {
    const Logistic z(logit);
    const float p = z.probability(), miss = p + target - 2 * p * target, entropy = z.loss(target);
    value = miss * miss * entropy;
    dlogit = 2 * miss * (1 - 2 * target) * z.slope() * entropy + miss * miss * z.loss_gradient(target);
    dtarget = 2 * miss * (1 - 2 * p) * entropy - miss * miss * logit;
  }
};

// One element's label-uncertainty loss. With p = sigmoid(logit), y the label, and q = sigmoid(flip) the
// predicted chance that the label is wrong:
//
//   F(p, y) + F(p, y (1 - q) + (1 - y) q) + F(q, 1 if p disagrees with y, else 0)
struct UncertaintyTerm {
  float value, dlogit, dflip;

  GYRUS_HD UncertaintyTerm(float logit, float flip, float label) {
    const Logistic doubt(flip);
    const FocalTerm plain(logit, label);
    const FocalTerm softened(logit, label + doubt.probability() * (1 - 2 * label));
    const FocalTerm disagreement(flip, (logit > 0) != (label > 0.5F) ? 1 : 0);
    value = plain.value + softened.value + disagreement.value;
    dlogit = plain.dlogit + softened.dlogit;
    dflip = softened.dtarget * (1 - 2 * label) * doubt.slope() + disagreement.dlogit;
  }
};

template <class T, class Launcher>
void run(const op::UncertaintyLoss&, const Call& call, Launcher& launcher) {
  const View<T> logits(call.inputs[0]), flips(call.inputs[1]), dlogits(call.outputs[1]),
      dflips(call.outputs[2]);
  const View<float> targets(call.inputs[2]), loss(call.outputs[0]);
  const int channels = logits.shape.c;
  const GradientScale scale(call.inputs.at(3));
  float* const counts = launcher.scratch(channels);
  float* const losses = launcher.scratch(channels);

  // The labelled elements are counted first, so that the costly pass can divide by their number as it goes.
  launcher.sum(
      Scalars{targets.shape}, kTerms<1>,
      [=] GYRUS_BODY(Site<1> at, Pack<1> * sums) {
        sums[0] += targets.scalar(at.pixel, at.channel) < 0 ? 0 : 1;
      },
      [=] GYRUS_BODY(int channel, const float* totals) { counts[channel] = totals[0]; });

  launcher.sum(
      Scalars{logits.shape}, kTerms<1>,
      [=] GYRUS_BODY(Site<1> at, Pack<1> * sums) {
        const float target = targets.scalar(at.pixel, at.channel);
        if (target < 0) {
          dlogits.set(at, 0);
          dflips.set(at, 0);
          return;
        }
        float count = 0;
        for (int channel = 0; channel < channels; ++channel) count += counts[channel];
        const UncertaintyTerm term(logits.scalar(at.pixel, at.channel), flips.scalar(at.pixel, at.channel),
                                   target);
        sums[0] += term.value / count;
        dlogits.set(at, scale(term.dlogit / count));
        dflips.set(at, scale(term.dflip / count));
      },
      [=] GYRUS_BODY(int channel, const float* totals) { losses[channel] = totals[0]; });

  launcher.map(Scalars{loss.shape}, [=] GYRUS_BODY(Site<1> at) {
    float total = 0;
    for (int channel = 0; channel < channels; ++channel) total += losses[channel];
    loss.set(at, total);
  });
}

}  // namespace gyrus::portable
