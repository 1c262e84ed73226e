#pragma once

#include "kernels/portable/losses.h"

// op::SoftmaxPixelLoss. With z the logits of a pixel, p = softmax(z) and t its targets, the gradient is
//
//   dz = (p sum(t) - t) / pixels + p (a - sum(p a)),    with sums over the pixel's channels,
//
// where a is the derivative of the Dice term with respect to p. It is linear in t: a = a_0 + a_1 t.
namespace gyrus::portable {

// The loss, and the constants of its gradient, from each channel's sums over the labelled pixels.
struct SoftmaxDiceTotals {
  const PixelSums* by_channel;
  int channels;
  float dice_weight;

  GYRUS_HD float pixel_share() const { return 1 / fmaxf(by_channel[0].count, 1); }
  // The background has no Dice term.
  GYRUS_HD float dice_share(int channel) const {
    return channel == 0 ? 0 : dice_weight / static_cast<float>(channels - 1);
  }
  GYRUS_HD float loss() const {
    float total = 0;
    for (int c = 0; c < channels; ++c)
      total += by_channel[c].cross_entropy * pixel_share() + (1 - by_channel[c].dice()) * dice_share(c);
    return total;
  }
  // a, for this target.
  GYRUS_HD float dice_gradient(int channel, float target) const {
    const PixelSums& sums = by_channel[channel];
    return dice_share(channel) * (sums.dice() - 2 * target) / (sums.mass + PixelSums::kSmoothing);
  }
};

template <class T, class Launcher>
void run(const op::SoftmaxPixelLoss& settings, const Call& call, Launcher& launcher) {
  const View<T> logits(call.inputs[0]), dlogits(call.outputs[1]);
  const View<float> targets(call.inputs[1]), loss(call.outputs[0]);
  const int channels = logits.shape.c;
  const Scalars pixels{logits.shape.with_channels(1)};
  const GradientScale scale(call.inputs.at(2));
  auto* const by_channel = reinterpret_cast<PixelSums*>(launcher.scratch(4 * channels));
  float* const log_totals = launcher.scratch(logits.shape.pixels());  // so that log p = z - log_total
  const SoftmaxDiceTotals batch{by_channel, channels, settings.dice_weight};

  launcher.map(pixels, [=] GYRUS_BODY(Site<1> at) { log_totals[at.pixel] = log_sum_exp(logits, at.pixel); });

  launcher.sum(
      Scalars{logits.shape}, kTerms<4>,
      [=] GYRUS_BODY(Site<1> at, Pack<1> * sums) {
        if (targets.scalar(at.pixel, 0) < 0) return;
        const float target = targets.scalar(at.pixel, at.channel);
        const float log_p = logits.scalar(at.pixel, at.channel) - log_totals[at.pixel], p = expf(log_p);
        sums[0] += 1;
        sums[1] += -target * log_p;
        sums[2] += p * target;
        sums[3] += p + target;
      },
      [=] GYRUS_BODY(int channel, const float* totals) {
        by_channel[channel] = {totals[0], totals[1], totals[2], totals[3]};
      });

  launcher.map(Scalars{loss.shape}, [=] GYRUS_BODY(Site<1> at) { loss.set(at, batch.loss()); });

  launcher.map(pixels, [=] GYRUS_BODY(Site<1> at) {
    const int pixel = at.pixel;
    float sum_of_t = 0, sum_of_pa = 0;
    for (int c = 0; c < channels; ++c) {
      const float target = targets.scalar(pixel, c);
      sum_of_t += target;
      sum_of_pa += expf(logits.scalar(pixel, c) - log_totals[pixel]) * batch.dice_gradient(c, target);
    }
    for (int c = 0; c < channels; ++c) {
      const float target = targets.scalar(pixel, c), p = expf(logits.scalar(pixel, c) - log_totals[pixel]);
      const float gradient =
          (p * sum_of_t - target) * batch.pixel_share() + p * (batch.dice_gradient(c, target) - sum_of_pa);
      dlogits.set_scalar(pixel, c, targets.scalar(pixel, 0) < 0 ? 0 : scale(gradient));
    }
  });
}

}  // namespace gyrus::portable
